"""Multimodal biometric authentication.

Names load on first use, so that importing the package costs nothing until then.
"""

__version__ = "0.1.0"
