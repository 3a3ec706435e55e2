"""Computes the parity tests' expected values with PyTorch and other reference libraries.
tests/reference must be on PYTHONPATH.

usage: oracle.py COMMAND ARGUMENT..., where COMMAND is a key of COMMANDS.
"""

import collections
import copy
import html.parser
import json
import math
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import networks
import recipe
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "bench"))


def save_tensor_groups(path, **groups):
    tensors = {}
    for group, value in groups.items():
        group_tensors = value if isinstance(value, dict) else {None: value}
        for name, tensor in group_tensors.items():
            tensors[f"{group}.{name}" if name else group] = tensor.detach().contiguous().clone()
    save_file(tensors, path)


def perturb_parameters(network):
    """Adds noise to all 1-D tensors: at their initial values, swapped biases or batch norm tensors would be equal."""
    for tensor in network.state_dict().values():
        if tensor.dim() == 1:
            tensor.add_(0.4 * (torch.rand_like(tensor) - 0.5))
    return network


def make_perturbed_network(width, gru_relu=True, name="rcrnn"):
    torch.manual_seed(1)
    if name == "efficientnet_b2":
        from efficientnet_reference import EfficientNetReference

        return perturb_parameters(EfficientNetReference(width=int(width), dropout=0.0))
    return perturb_parameters(networks.build_network(name, width=int(width), dropout=0.0, gru_relu=gru_relu))


def compute_reference_log_mel(path, seconds, hop_samples, scale, sample_rate=16_000, band_count=128):
    import features
    import librosa

    samples = librosa.load(path, sr=sample_rate)[0]
    samples = librosa.util.fix_length(samples, size=int(float(seconds) * sample_rate))
    return torch.from_numpy(
        features.compute_log_mel(samples, int(hop_samples), scale == "htk", sample_rate, band_count)
    )


def save_log_mels(output_path, *paths):
    settings = {"slaney": (255, "slaney"), "htk": (256, "htk"), "dcase2019_baseline": (511, "slaney", 44_100, 64)}
    save_tensor_groups(
        output_path,
        **{
            name: torch.stack([compute_reference_log_mel(path, 10, *options) for path in paths])
            for name, options in settings.items()
        },
    )


def save_kaldi_filterbanks(output_path, *paths):
    """Saves Kaldi filterbank features in decibels, padded so that frames are centred as in sed_dist."""
    import librosa
    from torchaudio.compliance.kaldi import fbank

    clips = torch.stack(
        [torch.tensor(librosa.util.fix_length(librosa.load(path, sr=16000)[0], size=160000)) for path in paths]
    )
    padded = torch.nn.functional.pad(clips, (200, 200), "reflect").double()
    filterbanks = [fbank(clip[None], htk_compat=True, window_type="hanning", num_mel_bins=128) for clip in padded]
    save_tensor_groups(output_path, kaldi=torch.stack(filterbanks) * 10 / math.log(10))


def save_network_outputs(output_path, name, width, frame_count, gru_relu):
    """Saves the outputs in fp32, and the gradients for the first 43 frames in fp64."""
    network = make_perturbed_network(width, gru_relu == "relu", name)
    weights = copy.deepcopy(network.state_dict())
    x = torch.randn(3, int(frame_count), networks.get_band_count(name))
    fp64_network = copy.deepcopy(network).double()
    sum(output.sin().sum() for output in fp64_network(x[:, :43].double())).backward()
    gradients = {name: parameter.grad for name, parameter in fp64_network.named_parameters()}
    with torch.no_grad():
        inference = dict(zip(["frames", "tags"], network.eval()(x), strict=True))
        training = dict(zip(["frames", "tags"], network.train()(x), strict=True))
    after = network.state_dict()
    save_tensor_groups(
        output_path, weights=weights, x=x, inference=inference, training=training, after=after, gradients=gradients
    )


@torch.no_grad()
def calibrate_batch_norms(network, run_forward):
    """Perturbs the network, and sets its batch norms' running statistics from one call of run_forward."""
    for layer in perturb_parameters(network).modules():
        layer.momentum = 1.0
    run_forward()
    return network.eval()


@torch.no_grad()
def save_timm_backbone(weights_path, output_path):
    import timm

    torch.manual_seed(1)
    x = torch.randn(4, 1, 101, 128)
    rgb_input = x.expand(-1, 3, -1, -1)
    network = timm.create_model("efficientnet_b2")
    calibrate_batch_norms(network, lambda: network(rgb_input))
    save_file(network.state_dict(), weights_path)
    scales = network.forward_intermediates(rgb_input, indices=[1, 2, 3, 4], intermediates_only=True)
    save_tensor_groups(output_path, x=x, scales={str(i): scale for i, scale in enumerate(scales)})


@torch.no_grad()
def save_psla_backbone(weights_path, output_path):
    """Uses an odd image_size, for which efficientnet_pytorch pads symmetrically, as timm does."""
    from efficientnet_pytorch import EfficientNet

    torch.manual_seed(1)
    x = torch.randn(4, 1, 101, 128)
    network = EfficientNet.from_name("efficientnet-b2", image_size=257, drop_connect_rate=0)
    network._conv_stem = torch.nn.Conv2d(1, 32, 3, stride=2, padding=1, bias=False)
    calibrate_batch_norms(network, lambda: network(x.mT))
    torch.save(
        {f"module.effnet.{name}": tensor for name, tensor in network.state_dict().items()}, weights_path + ".pth"
    )
    subprocess.run([sys.executable, ROOT / "tools/convert_psla.py", weights_path + ".pth", weights_path], check=True)
    endpoints = network.extract_endpoints(x.mT)
    save_tensor_groups(output_path, x=x, scales={str(i): endpoints[f"reduction_{i + 2}"].mT for i in range(4)})


def read_page(path):
    """Prints an HTML page's tags, links, tables and plot labels as JSON. Each SVG plot must be well-formed XML."""
    page = {"tags": collections.Counter(), "links": [], "tables": [], "plots": {}}

    class PageParser(html.parser.HTMLParser):
        def handle_starttag(self, tag, attributes):
            page["tags"][tag] += 1
            page["links"] += [value for name, value in attributes if name in ("href", "src")]

    text = Path(path).read_text()
    PageParser().feed(text)
    for svg in map(ElementTree.fromstring, re.findall("<svg.*?</svg>", text, re.DOTALL)):
        page["plots"][svg.get("aria-label")] = [element.text for element in svg.iter("text")]
    for table in map(ElementTree.fromstring, re.findall("<table.*?</table>", text, re.DOTALL)):
        page["tables"].append([[cell.text for cell in row] for row in table])
    print(json.dumps(page))


def save_training_steps(output_path, stage):
    """Trains for 10 steps in fp64, with 2 strong, 1 weak and 2 unlabelled clips per batch, a 20-step ramp and β=0.7."""
    student = make_perturbed_network(128).double()
    teacher = copy.deepcopy(student).requires_grad_(False)
    weights = copy.deepcopy(student.state_dict())
    x = torch.randn(10, 5, 48, 128, dtype=torch.double)
    labels = (torch.rand(10, 5, 12, 10) < 0.2).double()
    optimizer = torch.optim.Adam(student.parameters(), 1e-3)
    losses, gradients = [], {}
    for step, (batch, targets) in enumerate(zip(x, labels, strict=True), 1):
        optimizer.zero_grad()
        if stage == "1":
            ramp = recipe.compute_ramp_up(step, 20)
            optimizer.param_groups[0]["lr"] = 1e-3 * ramp
            loss = recipe.compute_mean_teacher_loss(
                student(batch), teacher(batch), targets[:2], targets[2:3, 0], 2 * ramp
            )
        else:
            loss = recipe.compute_bootstrap_loss(student(batch)[0], targets[:2], targets[2:], 0.7)
        loss.backward()
        gradients = {
            name: torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for name, parameter in student.named_parameters()
        }
        optimizer.step()
        recipe.update_teacher(teacher, student, step, 0.85)
        losses.append(loss)
    final_states = {"student": student.state_dict(), "teacher": teacher.state_dict()}
    save_tensor_groups(
        output_path,
        weights=weights,
        x=x,
        labels=labels,
        losses=torch.stack(losses),
        gradients=gradients,
        **final_states,
    )


@torch.no_grad()
def run_model(output_path, model_path, audio_path):
    """Saves the frame scores of one clip, computed only from the contents of a sed_dist ensemble file."""
    with safe_open(model_path, "pt") as file:
        metadata = file.metadata()
    model_settings, feature_settings, normalisation, classes = (
        json.loads(metadata[key]) for key in ["model", "features", "normalisation", "classes"]
    )
    x = (
        compute_reference_log_mel(
            audio_path, feature_settings["clip_seconds"], feature_settings["hop_samples"], feature_settings["mel_scale"]
        )
        .half()
        .float()
    )
    scores = []
    for member_index in range(int(metadata["members"])):
        prefix = f"members.{member_index}."
        weights = {
            key.removeprefix(prefix): tensor for key, tensor in load_file(model_path).items() if key.startswith(prefix)
        }
        network = networks.build_network(
            model_settings["network"], len(classes), model_settings["width"], gru_relu=model_settings["gru_relu"]
        )
        network.load_state_dict(weights, strict=True)
        scores.append(network.eval()((x[None] - normalisation["mean"]) / normalisation["deviation"])[0])
    save_tensor_groups(output_path, frames=torch.stack(scores).mean(0))


def run_onnx(model_path, audio_directory, score_directory):
    """Prints the maximum differences between ONNX Runtime's outputs and the score tables that `detect` wrote."""
    import numpy
    import onnx
    import onnxruntime
    import soundfile

    onnx.checker.check_model(model_path, full_check=True)
    session = onnxruntime.InferenceSession(model_path)
    result = {"scores": 0, "times": 0, "variation": 0}
    for path in Path(audio_directory).iterdir():
        scores, *times = session.run(None, {"waveform": soundfile.read(path, dtype="float32")[0]})
        table = numpy.loadtxt(Path(score_directory, f"{path.stem}.tsv"), skiprows=1, ndmin=2)
        assert table[:, 2:].shape == scores.shape, path
        differences = {"scores": scores - table[:, 2:], "times": times - table.T[:2], "variation": scores - scores[0]}
        result = {key: float(numpy.maximum(result[key], abs(value).max())) for key, value in differences.items()}
    waveform = numpy.zeros(20_000, "float32")
    waveform[777] = numpy.nan
    result["propagates_nan"] = bool(numpy.isnan(session.run(None, {"waveform": waveform})[0]).all())
    print(json.dumps({**result, "classes": json.loads(session.get_modelmeta().custom_metadata_map["classes"])}))


def run_example(markdown_path, working_directory):
    code = re.search(r"```python\n(.*?)```", Path(markdown_path).read_text(), re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", code], cwd=working_directory, check=True)


def read_shard(path):
    import h5py

    with h5py.File(path) as shard:
        summary = {
            "dtype": str(shard["features"].dtype),
            "shape": shard["features"].shape,
            "sum": float(shard["features"][:].sum(dtype="float64")),
            "names": list(shard["recordings/name"].asstr()),
            "onsets": shard["events/onset_seconds"][:].tolist(),
        }
    print(json.dumps(summary))


def count_plateau_reductions(patience, *losses):
    """Prints ReduceLROnPlateau's cumulative number of learning rate reductions after each loss."""
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=int(patience), eps=0)
    reduction_counts = []
    for loss in losses:
        scheduler.step(float(loss))
        reduction_counts.append(int(-torch.tensor(optimizer.param_groups[0]["lr"]).log2()))
    print(json.dumps(reduction_counts))


COMMANDS = {
    "log_mels": save_log_mels,
    "kaldi_filterbanks": save_kaldi_filterbanks,
    "outputs": save_network_outputs,
    "timm_backbone": save_timm_backbone,
    "psla_backbone": save_psla_backbone,
    "read_page": read_page,
    "ten_steps": save_training_steps,
    "run_model": run_model,
    "run_onnx": run_onnx,
    "run_example": run_example,
    "read_shard": read_shard,
    "plateaus": count_plateau_reductions,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
