"""The surface Laplacian: a reference that keeps what is local to each electrode."""

from functools import lru_cache

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.errors import InputError
from biochord.modalities.eeg.montage import site
from biochord.signals import Signal

_LEAST_CHANNELS = 4


class Laplacian(Component):
    """MNE's current source density by spherical splines (Perrin et al. 1989), per cm².

    The result does not depend on the recording's reference. It needs at least four channels, named
    as in the 10-05 system, and is worth having from about twenty.
    """

    def __call__(self, signal: Signal) -> Signal:
        return signal.replace(data=_weights(tuple(signal.channels)) @ signal.data)


@lru_cache(maxsize=16)
def _weights(channels: tuple[str, ...]) -> Array:
    import mne

    montage = mne.channels.make_standard_montage("spherical_1005")
    known = {site(name): name for name in montage.ch_names}
    unknown = [name for name in channels if site(name) not in known]
    if unknown or len(channels) < _LEAST_CHANNELS:
        raise InputError(
            f"A Laplacian needs {_LEAST_CHANNELS} or more channels, all named as in the 10-05 "
            f"system (Fp1, Cz...); got {', '.join(unknown or channels)}."
        )
    info = mne.create_info([known[site(name)] for name in channels], 1.0, "eeg")
    # The transform is linear, so its response to one impulse per channel is its matrix.
    impulses = mne.io.RawArray(np.eye(len(channels)), info, verbose="error").set_montage(montage)
    density = mne.preprocessing.compute_current_source_density(impulses, verbose="error")
    weights: Array = density.get_data() / 1e4
    return weights
