from .api_keys import ApiKeys
from .guards import Policy
from .people.answers import GuardedDecision
from .store import Store
from .streams.feeds import play
from .streams.lsl import listen
from .streams.monitor import GuardedMonitor, Monitor, Trust, TrustPolicy

__all__ = [
    "ApiKeys",
    "GuardedDecision",
    "GuardedMonitor",
    "Monitor",
    "Policy",
    "Store",
    "Trust",
    "TrustPolicy",
    "listen",
    "play",
]
