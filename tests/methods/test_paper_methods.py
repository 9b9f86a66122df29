import numpy as np
import pytest
import xgboost
from sklearn import ensemble, gaussian_process, linear_model, neighbors, svm, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from perfcast import PerfcastError
from perfcast.estimators import DeepNetworkRegressor
from perfcast.methods.common.devices import check_device
from perfcast.methods.table import METHODS, Settings, fit_form

X, NEW = np.random.default_rng(0).uniform([1, 100, -1], [64, 900, 1], (2, 40, 3))
Y = X[:, 1] / X[:, 0] + X[:, 2] + 5
DIRECT = {
    "lm": linear_model.LinearRegression(),
    "rg": linear_model.Ridge(),
    "knn": neighbors.KNeighborsRegressor(),
    "svm": svm.SVR(gamma="auto"),
    "gp": gaussian_process.GaussianProcessRegressor(optimizer=None),
    "gp-tuned": gaussian_process.GaussianProcessRegressor(
        kernels.ConstantKernel() * kernels.RBF([1.0] * 3) + kernels.WhiteKernel(0.01, (1e-8, 1))
    ),
    "dt": tree.DecisionTreeRegressor(random_state=0),
    "rfr": ensemble.RandomForestRegressor(1000, random_state=0),
    "etr": ensemble.ExtraTreesRegressor(1000, random_state=0),
    "gbr": ensemble.GradientBoostingRegressor(random_state=0),
    "xgb": xgboost.XGBRegressor(
        n_estimators=1000, max_depth=3, learning_rate=0.1, tree_method="exact", base_score=0.5, n_jobs=1
    ),
}


@pytest.mark.parametrize("method", DIRECT)
def test_agrees_with_the_library(method):
    direct = TransformedTargetRegressor(make_pipeline(MinMaxScaler(), DIRECT[method]), transformer=MinMaxScaler())
    np.testing.assert_allclose(
        METHODS[method]().fit(X, Y).predict(NEW), direct.fit(X, Y).predict(NEW), atol=1e-5 * np.ptp(Y)
    )


def test_the_network_agrees_with_pytorch():
    torch = pytest.importorskip("torch")
    nn = torch.nn
    inputs, output = MinMaxScaler().fit(X), MinMaxScaler().fit(Y[:, None])
    torch.manual_seed(0)
    dense = [nn.Linear(3, 512), nn.Linear(512, 512), nn.Linear(512, 512), nn.Linear(512, 1)]
    for layer in dense:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    network = nn.Sequential(*(nn.Sequential(layer, nn.Dropout(0.2), nn.ReLU()) for layer in dense[:3]), dense[3])
    adam = torch.optim.Adam(network.parameters())
    x, y = torch.tensor(inputs.transform(X)).float(), torch.tensor(output.transform(Y[:, None])).float()
    for _ in range(10):
        order = torch.randperm(len(y))
        adam.zero_grad()
        ((network(x[order]) - y[order]) ** 2).mean().backward()
        adam.step()
    direct = output.inverse_transform(network.eval()(torch.tensor(inputs.transform(NEW)).float()).detach().numpy())
    ours = DeepNetworkRegressor(epochs=10, device="cpu").fit(X, Y).predict(NEW)
    np.testing.assert_allclose(ours, direct[:, 0], atol=1e-3 * np.ptp(Y))


def test_transfer_retrains_the_last_two_layers_only():
    pytest.importorskip("torch")
    source = fit_form("dnn", X, Y, Settings())[0]
    moved = fit_form("dnn", X[:5], 2 * Y[:5], Settings(), pretrained=source)[0]
    before, after = (form.steps[1].steps[1].weights for form in (source, moved))
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [True, True, False, False]


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_wrong_devices(device):
    with pytest.raises(PerfcastError, match="cpu"):
        check_device(device)
