from . import arrays as arrays
from . import authenticator as authenticator
from . import benchmarks as benchmarks
from . import component as component
from . import datasets, fusion, keys, matching, metrics, modalities, recipes, service, testing
from . import decision as decision
from . import encrypted as encrypted
from . import errors as errors
from . import evaluation as evaluation
from . import features as features
from . import io as io
from . import networks as networks
from . import pipeline as pipeline
from . import registry as registry
from . import signals as signals
from . import starters as starters
from . import state as state
from . import units as units
from .authenticator import Authenticator
from .combining import combine
from .datasets import Cohort
from .decision import Cause, Decision
from .errors import BiochordError, InputError, UnusableError
from .evaluation import Protocol, compare, compare_systems, evaluate, stress, sweep
from .io import read
from .modalities import Features, Modality, register_modality
from .pipeline.cache import FeatureCache
from .service import Monitor, Store, listen, play
from .signals import Keystrokes, Sample, Signal
from .starters import starter
from .state import storable

__version__: str
__all__ = [
    "Authenticator",
    "BiochordError",
    "Cause",
    "Cohort",
    "Decision",
    "FeatureCache",
    "Features",
    "InputError",
    "Keystrokes",
    "Modality",
    "Monitor",
    "Protocol",
    "Sample",
    "Signal",
    "Store",
    "UnusableError",
    "combine",
    "compare",
    "compare_systems",
    "datasets",
    "evaluate",
    "fusion",
    "keys",
    "listen",
    "matching",
    "metrics",
    "modalities",
    "play",
    "read",
    "recipes",
    "register_modality",
    "service",
    "starter",
    "storable",
    "stress",
    "sweep",
    "testing",
]
