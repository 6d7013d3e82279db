"""Authentication as a service: the store with its guards, streams, and the server."""

from biochord.service.api_keys import ApiKeys
from biochord.service.attempt import GuardedDecision
from biochord.service.guarded_monitor import GuardedMonitor
from biochord.service.lockout import Policy
from biochord.service.monitor import Monitor
from biochord.service.playback import play
from biochord.service.store import Store
from biochord.service.trust import Trust, TrustPolicy

__all__ = [
    "ApiKeys",
    "GuardedDecision",
    "GuardedMonitor",
    "Monitor",
    "Policy",
    "Store",
    "Trust",
    "TrustPolicy",
    "play",
]
