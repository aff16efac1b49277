"""What users call."""

from cavb.api.check import check as check
from cavb.api.compare import Comparison as Comparison
from cavb.api.compare import compare as compare
from cavb.api.describe import Description as Description
from cavb.api.describe import describe as describe
from cavb.api.forecast import Forecast as Forecast
from cavb.api.ipca import ipca_tests as ipca_tests
from cavb.api.live import Model as Model
from cavb.api.live import fit as fit
from cavb.api.live import load_model as load_model
from cavb.api.predict import predict as predict
from cavb.api.prepare import prepare as prepare
from cavb.api.simulated import demo as demo
from cavb.api.simulated import simulate as simulate
from cavb.api.study import Study as Study
from cavb.api.study import load as load
from cavb.api.study import run as run
