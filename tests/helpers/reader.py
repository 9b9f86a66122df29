"""What the reader of a report does, in either browser."""

WAIT = """condition => new Promise((done, fail) => {
    const start = Date.now();
    const again = () => Date.now() > start + 100000 ? fail(Error(condition)) : setTimeout(look, 30);
    const look = () => (CONDITION) ? done() : again();
    setTimeout(look, 30);
})"""
ASK = """points => points.map(point => {
    const form = document.querySelector("#predict"), all = selector => [...document.querySelectorAll(selector)];
    for (const [name, value] of Object.entries(point)) {
        const field = all("#predict input, #predict select").find(own => own.name === name);
        field.value = value;
        field.dispatchEvent(new Event("input", {bubbles: true}));
    }
    const outputs = all("#predict output").map(({name, dataset: {value}}) => [name, value ? +value : null]);
    const texts = {verdict: all(".verdict")[0].textContent, command: all("#predict code")[0].textContent};
    return {...Object.fromEntries(outputs), ...texts, fields: Object.fromEntries(new FormData(form))};
})"""


class Reader:
    def __init__(self, page, path):
        self.page = page
        page.goto(path.as_uri())
        self.wait()

    def wait(self, condition='document.body.classList.contains("drawn")'):
        self.page.evaluate(WAIT.replace("CONDITION", condition), condition)

    def ask(self, *points):
        """The calculator's outputs, verdict, command and fields after each point was filled in."""
        return self.page.evaluate(ASK, [{name: str(value) for name, value in point.items()} for point in points])

    def type(self, name, text):
        self.on(f'#predict [name="{name}"]', "field => { field.focus(); field.select(); }")
        self.page.keyboard.type(text)
        self.wait()

    def on(self, selector, function):
        return self.page.evaluate(f"selector => ({function})(document.querySelector(selector))", selector)

    def texts(self, selector):
        texts = self.page.evaluate("own => [...document.querySelectorAll(own)].map(node => node.textContent)", selector)
        return [text for text in texts if text]

    def choose(self, chart, label, value):
        """With a control of the section that holds this chart."""
        find = """([chart, label, value]) => {
            const section = document.querySelector(`[data-name="${chart}"]`).closest("section");
            const labels = section.querySelectorAll("label");
            const select = [...labels].find(own => own.firstChild.textContent === label).lastChild;
            select.value = value;
            select.dispatchEvent(new Event("change"));
        }"""
        self.page.evaluate(find, [chart, label, value])
        self.wait()

    def plot(self, chart, function):
        """Scroll to a chart, and call the function with Plotly's element."""
        selector = f'[data-name="{chart}"] .plot'
        self.on(selector, "plot => plot.scrollIntoView({block: 'center'})")
        self.wait(f"document.querySelector('{selector}').data && document.body.classList.contains('drawn')")
        return self.on(selector, function)

    def pixel(self, chart, x, y):
        """Of a point on logarithmic axes."""
        find = f"""plot => {{
            const {{left, top}} = plot.getBoundingClientRect(), {{xaxis, yaxis}} = plot._fullLayout;
            const along = (axis, value) => axis._offset + axis.l2p(Math.log10(value));
            return [left + along(xaxis, {x}), top + along(yaxis, {y})];
        }}"""
        return self.plot(chart, find)

    def hover(self, chart, x, y):
        """The tooltip's text."""
        left, top = self.pixel(chart, x, y)
        self.page.mouse.move(1, 1)
        self.wait('!document.querySelector(".hovertext")')
        self.page.mouse.move(left, top)
        self.wait('document.querySelector(".hovertext")')
        return " ".join(self.texts(".hovertext .line"))

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move((start[0] + end[0]) / 2, (start[1] + end[1]) / 2)
        self.page.mouse.move(*end)
        self.page.mouse.up()
