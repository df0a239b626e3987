"""Uses of the models that make or hear speech. Each returns its answer."""

import functools
import json

import numpy as np

from . import files, text
from .engines import Array, Load, Run, load_in_onnx_runtime

_RATE = 16000
_PIPER = "piper/en_US-ljspeech-medium.onnx"
_PIPER_RATE = 22050
_FOX = "ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps ˌəʊvə ðə lˈeɪzi dˈɒɡ."
HELLO = "həlˈoʊ wˈɜːld."


def _say(piper: Run, phonemes: str) -> Array:
    numbers = json.loads(files.path(f"{_PIPER}.json").read_text())["phoneme_id_map"]
    ids = [numbers[symbol][0] for symbol in "_".join(f"^{phonemes}$")]
    scales = np.array([0, 1, 0], np.float32)  # No noise, as no two runtimes draw the same.
    inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
    return piper(inputs)["output"].ravel()


@functools.cache
def _recording(rate: int) -> Array:
    """A sentence between two half seconds of faint noise."""
    spoken = _say(load_in_onnx_runtime(_PIPER), _FOX)
    resampled = np.fft.irfft(np.fft.rfft(spoken), spoken.size * rate // _PIPER_RATE)
    padded = np.pad(resampled * rate / _PIPER_RATE, rate // 2)
    return (padded + np.random.default_rng(0).normal(0, 1e-3, padded.size)).astype(np.float32)


def log_mel(samples: Array) -> Array:
    """Whisper's features: 80 bands on Slaney's scale, for every 160 samples."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 200, "reflect"), 400)
    power = np.abs(np.fft.rfft(frames[:-1:160] * np.hanning(401)[:-1])) ** 2
    # The scale is linear up to 15 mels, which is 1 kHz, and then takes 27 mels to rise 6.4 times.
    mels = np.linspace(0, 15 + 27 * np.log(_RATE / 2000) / np.log(6.4), 82)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(400, 1 / _RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    bands = np.array([np.interp(hertz, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners])
    levels = np.log10(np.maximum(bands @ power.T, 1e-10))
    return (np.maximum(levels, levels.max() - 8) / 4 + 1).astype(np.float32)


def speak_with_piper(load: Load) -> str:
    piper = load(_PIPER)
    return " and ".join(str(_say(piper, words).size) for words in (HELLO, _FOX)) + " samples"


def detect_speech(load: Load) -> str:
    """Each sampling rate takes a branch of its own."""
    run, spans = load("silero/silero_vad.onnx"), []
    for rate, hop in (_RATE, 512), (_RATE // 2, 256):
        overlap, state, chances = hop // 8, np.zeros((2, 1, 128), np.float32), []
        samples = np.pad(_recording(rate), (overlap, 0))
        for window in np.lib.stride_tricks.sliding_window_view(samples, overlap + hop)[::hop]:
            outputs = run({"input": window[None], "state": state, "sr": np.array(rate)})
            state = outputs["stateN"]
            chances.append(outputs["output"].item())
        seconds = np.flatnonzero(np.array(chances) > 0.5) * hop / rate
        spans.append(f"{seconds.min():.2f} to {seconds.max():.2f} s at {rate} Hz")
    return ", ".join(spans)


def transcribe(load: Load) -> str:
    config, words = (
        json.loads(files.path("whisper/config.json").read_text()),
        text.tokenizer("whisper"),
    )
    samples = np.pad(_recording(_RATE), (0, 30 * _RATE - _recording(_RATE).size))
    encoded = load("whisper/encoder_model.onnx")({"input_features": log_mel(samples)[None]})
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    heads = config["decoder_attention_heads"]
    inputs = {
        "input_ids": np.array([list(map(words.token_to_id, prompt))]),
        "encoder_hidden_states": encoded["last_hidden_state"],
        "use_cache_branch": np.array([False]),
    } | {
        f"past_key_values.{layer}.{side}.{kind}": np.zeros(
            (1, heads, 0, config["d_model"] // heads), np.float32
        )
        for layer in range(config["decoder_layers"])
        for side in ("decoder", "encoder")
        for kind in ("key", "value")
    }
    decode, heard = load("whisper/decoder_model_merged.onnx"), list[int]()
    while len(heard) < 32 and config["eos_token_id"] not in heard:
        outputs = decode(inputs)
        # Only the first step gives the encoder's keys and values.
        cache = {k: v for k, v in text.kv_cache(outputs).items() if ".decoder." in k or not heard}
        heard.append(int(outputs["logits"][0, -1].argmax()))
        inputs = (
            inputs
            | cache
            | {
                "input_ids": np.array([heard[-1:]]),
                "use_cache_branch": np.array([True]),
            }
        )
    return str(words.decode(heard).strip())
