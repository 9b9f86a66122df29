"""The page's calculator: a table of a model's predictions, whatever its method, which the page interpolates."""
