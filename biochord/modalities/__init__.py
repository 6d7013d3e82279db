"""Modalities: one module or folder per sensor, all behind the contract in `base`.

A sensor of your own subclasses `Modality`, and writes `extract`; docs/plug-ins.md lists the rest.
`modalities.layout.Layout` helps to write `configure`. Raise the class's `version` when the same
settings give other features, so that a store refuses to mix them.

The constructor only stores its arguments, `source` and `matcher` among them, and learned attributes
end in `_`. Both must be plain data, arrays, biochord's parts, or functions marked `@bc.storable`. A
stored model keeps a made-up recording with what your code made of it, and refuses to open if that
has changed, as with other weights. It cannot if your gate refuses every such recording (give it
`simulate`), or if the features are random.

For a matcher from outside, give its template (or a handle to one) as bytes, and its comparison:

```py
class Face(bc.modalities.ScoringModality):
    name = "face"

    def describe(self, recording):
        return vendor.make_template(recording)

    def score(self, enrolled, probe):
        return vendor.similarity(enrolled, probe)  # higher is more alike
```
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
