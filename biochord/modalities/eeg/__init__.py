"""EEG: spectra and coupling between channels, on any montage.

`fit` settles the layout by the majority of the background recordings.

- **Channels:** 1 to 1,024, by name in any order or case. `EEG T3-REF` and `T7` are one site. A
  probe's extra ones are ignored. Up to a tenth may be missing, with a warning that names them; more
  is unusable.
- **Rate:** 90 Hz or more. A probe at another rate gives the same features.
- **Unit:** any voltage, which is converted, or none throughout. An unknown unit is unusable, and so
  is a signal 100 times too large or too small.
- **Window:** 0.5 s or more, and 2 s or more with four channels or fewer.
- **Mains:** 50 or 60 Hz. No notch is needed, as only 1 to 44 Hz is used.

The default method has three steps:

1. **Band profile.** In each segment and band, every channel gives its log power, and every pair the
   log power of its difference. The logarithms are averaged, so artefacts count little.
2. **Whitening.** Features are standardised and their outliers squashed. The bands are decorrelated
   by how they vary within a person, and then the whole vector is.
3. **Score.** The cosine to the enrolled mean, S-normalised against the background people. With up
   to 32 channels that have 10-10 names, their mirror images count as more people.

There are 10 bands up to 32 channels, and 6 above. With 1 or 2 channels, a pair gives its
correlation and lagged coherency. With 3 to 6 it also gives the power of its difference, and from 7
that alone. Above 64 channels, at most 2,048 pairs are taken, the same number for each channel.

A montage of just two twin electrodes, such as Fp1 and Fp2, has features of its own, in 15 bands:
the log power of their sum and of their difference, and the correlation of those. The reference
electrode is then in the sum alone. Drift and narrow tones are taken out first, and the whitening
damps most what changes between a person's sessions. Both channels must be good.

A fit reads a bounded number of windows, and averages the surplus into them. So the model stays
under 30 MB however large the background.

`prepare` takes steps from `Signal` to `Signal`, by these names too: `average-reference`,
`laplacian`, `notch`, `ica`, `pca` and `first-difference`.

`features` takes extractors from `Signal` to an array, by these names too: `profile`, `spectrum`,
`band-power`, `burg`, `alpha-frequency`, `ar`, `mvar`, `wavelet-packets`, `entropy`, `covariance`,
`plv`, `pli` and `node-degree`. Several extractors become blocks with equal shares in the score.

To set their options, import the classes from these modules of `biochord.modalities.eeg`.

- `steps`: `AverageReference`, `Notch`, `BandPass`, `FIRBandPass`, `Pick` for a fixed choice of
  channels, and `FirstDifference`, which removes drift. `ICA` and `PCA` drop spiky or weak spatial
  components, and `ICA(unmix=True)` gives the sources, in a stable order.
- `laplacian`: `Laplacian`, which is MNE's surface Laplacian, and needs 10-05 channel names.
- `extractors`: `Spectrum`, a log Welch spectrum, and `PLV`. `Segments` and `Connectivity` give the
  signal, or its phase locking, as a network takes them.
- `measures`: `AR`, `BurgSpectrum` and `MVAR`, by Burg and by Vieira-Morf; `BandPower`,
  `AlphaFrequency` and `WaveletPackets`; spectral, permutation or sample `Entropy`; `PLI`,
  `PhaseCoupling`, `NodeDegree` and `Covariance`; `SteadyState`, a CCA with stimulus frequencies;
  and `Waveform`, the signal itself.
- `pieces`: `Frames` and `Records` give a row for each short frame or instant. `Epochs` gives one
  for each stimulus marker, or from one marker to another, with baseline correction; `average=True`
  gives an ERP. `PerChannel` gives a block for each channel, for `BestBlocks` to choose from.

`MVAR` has order x channels² features, and refuses a stretch of no more than order x (channels + 1)
samples. `ICA` and `MVAR` are slow on dense caps, so `Pick` a few channels first.

The array functions are in `biochord.features`: `filters`, `spectra` and `connectivity`.
"""

from biochord.modalities.eeg.modality import EEG

__all__ = ["EEG"]
