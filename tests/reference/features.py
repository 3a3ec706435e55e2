"""Log-mel features with librosa: the reference for the C++ front end."""

import librosa
import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
WINDOW_SAMPLES = 2048


def compute_log_mel(
    samples: NDArray[np.float32],
    hop_samples: int = 256,
    htk: bool = True,
    sample_rate: int = SAMPLE_RATE,
    band_count: int = 128,
) -> NDArray[np.float32]:
    """Converts mono samples to decibels of shape [1 + len(samples) // hop_samples, band_count].

    The RCRNN uses hop_samples=255 and htk=False.
    """
    spectrum = librosa.stft(
        samples, n_fft=WINDOW_SAMPLES, hop_length=hop_samples, window=np.hamming(WINDOW_SAMPLES), pad_mode="reflect"
    )
    mel = librosa.feature.melspectrogram(S=np.abs(spectrum), sr=sample_rate, n_mels=band_count, htk=htk, norm=None)
    return np.asarray(np.clip(20 * np.log10(np.maximum(mel, 1e-5)), -50, 80).T, dtype=np.float32)
