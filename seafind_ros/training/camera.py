"""From dives, and any examples in them, to a camera model folder."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.camera.density import Density
from seafind_ros.camera.examples import Examples
from seafind_ros.camera.mask import ValidityMask
from seafind_ros.camera.model import Code, Model
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ContactError, DiveError
from seafind_ros.core.files import new_folder
from seafind_ros.core.progress import Progress
from seafind_ros.core.settings import Settings, changed
from seafind_ros.inference import folder
from seafind_ros.review.verdicts import Judged
from seafind_ros.sources.labels import Label, frame_key
from seafind_ros.training.examples import Example, fit_examples, in_context
from seafind_ros.training.frames import Photograph, read_frames, site_name, spread
from seafind_ros.training.site import Fitter

MAX_CLEAN_FRAMES = 128  # more would change little
MAX_EXAMPLES = 100  # of boxes, of accepted contacts and of rejected ones, each
PLAINLY = 1.0  # log odds over the threshold


def train_site(
    dives: Sequence[Path],
    output: Path,
    settings: Settings,
    progress: Progress,
    labels: Sequence[Label] = (),
    feedback: Sequence[Judged] = (),
    steps: int | None = None,
) -> list[str]:
    """The general model, fitted to these dives. Returns remarks for the user."""
    accepted, rejected, remarks = _pictures(feedback, "accepted"), _pictures(feedback, "rejected"), list[str]()
    with new_folder(output) as built:
        model = Model(folder.GENERAL_MODEL, changed(settings, {"inference.threads": 1}).inference)
        fitter = Fitter(model, ValidityMask(settings.camera.mask), progress)
        general = model.prior_density()
        threshold = general.threshold.level(settings.camera.false_alarms_per_1000_frames / 1000)

        # Part the frames that show objects from those of clean seabed.
        labelled = {label.frame for label in labels}
        shown = {frame_key(name) for judged in feedback if judged.verdict == "accepted" for name in judged.frames}
        sites = [read_frames(dive, max(model.manifest.input_px), settings, labelled) for dive in dives]
        boxed = _boxed_frames(dict(zip(map(Path.resolve, dives), sites, strict=True)), labels, remarks)
        sites = [[frame for frame in site if frame_key(frame.name) not in labelled | shown] for site in sites]
        clean = spread([frame.pixels for site in sites for frame in site], MAX_CLEAN_FRAMES)
        codes = _without_objects(fitter, list(fitter.encoded(clean, "Encoding")), general, threshold, remarks)

        # Learn the seabed. A site's few frames cannot show the tail of the scores, so that stays the general model's.
        density, peaks = fitter.learned(codes, general, MAX_CLEAN_FRAMES)
        usual = float(np.median(peaks)) if len(peaks) else general.threshold.median
        if boxed or accepted:  # a higher threshold would take back what the examples add
            usual = min(usual, general.threshold.median)
        density = density.as_prior(replace(general.threshold, median=usual))

        examples = Examples()
        if boxed or accepted or rejected:
            examples = _learn_examples(fitter, density, threshold, codes, clean, boxed, accepted, rejected, steps)
        counts = {"labelled boxes": sum(len(boxes) for _, boxes in boxed)}
        counts |= {"accepted pictures": len(accepted), "rejected pictures": len(rejected)}
        names = [*map(site_name, dives, sites), *(f"{count} {what}" for what, count in counts.items() if count)]

        for name in (*folder.FINE_GRAPHS, *folder.DEEP_GRAPHS):
            shutil.copyfile(folder.GENERAL_MODEL / name, built / name)
        density.save(built / folder.DENSITY)
        examples.save(built / folder.EXAMPLES)
        trained_on = list(dict.fromkeys([*model.manifest.trained_on, *names]))
        folder.write_manifest(built, model.manifest.model_copy(update={"trained_on": trained_on}))
    if max(len(labels), len(accepted), len(rejected)) > MAX_EXAMPLES:
        remarks.append(f"of each kind of example, {MAX_EXAMPLES} were used, spread evenly over them")
    return remarks


def _learn_examples(
    fitter: Fitter,
    density: Density,
    threshold: float,
    codes: Sequence[Code],
    clean: Sequence[Array],
    boxed: Sequence[tuple[Array, list[Array]]],
    accepted: Sequence[Array],
    rejected: Sequence[Array],
    steps: int | None,
) -> Examples:
    def from_review(thumbnails: Sequence[Array]) -> list[Example]:
        if thumbnails and not clean:
            raise DiveError("every frame shows an object: give a dive with some clean seabed too")
        views = [
            view
            for index, thumbnail in enumerate(spread(thumbnails, MAX_EXAMPLES))
            for view in in_context(thumbnail, clean[index % len(clean)])
        ]
        encoded = fitter.encoded([picture for picture, _ in views], "Learning the review")
        return [fitter.example(code, density, box) for code, (_, box) in zip(encoded, views, strict=True)]

    seabed = [fitter.seabed_features(code, density, threshold) for code in codes]
    wanted, boxed = from_review(accepted), spread(boxed, MAX_EXAMPLES)
    encoded = fitter.encoded([picture for picture, _ in boxed], "Learning the labels")
    for code, (_, boxes) in zip(encoded, boxed, strict=True):
        wanted += [fitter.example(code, density, box) for box in boxes]
        seabed.append(fitter.seabed_features(code, density, threshold, boxes))
    unwanted = from_review(rejected)
    if not sum(map(len, seabed)):
        raise DiveError("the boxes leave no seabed to tell the objects from: add some frames of clean seabed")
    return fit_examples(wanted, unwanted, np.concatenate(seabed), threshold, steps)


def _boxed_frames(
    sites: dict[Path, list[Photograph]], labels: Sequence[Label], remarks: list[str]
) -> list[tuple[Array, list[Array]]]:
    """Each labelled picture, with its boxes' corners as shares of its width and height."""
    frames, boxes = defaultdict[str, list[Photograph]](list), defaultdict[str, list[Array]](list)
    for frame in (frame for site in sites.values() for frame in site):
        frames[frame_key(frame.name)].append(frame)
    for label in (label for label in labels if frames[label.frame]):
        if len(frames[label.frame]) > 1:
            raise DiveError(f"{label.place}: several frames are called {label.frame}; give them names of their own")
        width, height = size_px = frames[label.frame][0].size_px
        box = (np.reshape(label.box_px, (2, 2)) / size_px).clip(0, 1)
        if (np.diff(box, axis=0) * size_px).min() < 1:
            raise DiveError(f"{label.place}: the box is empty, or lies outside the frame's {width} x {height} pixels")
        boxes[label.frame].append(box)
    if unknown := [label for label in labels if not frames[label.frame]]:
        first = f"{unknown[0].place}: the dives have no frame {unknown[0].frame}"
        if not boxes:
            raise DiveError(f"{first}, nor that of any other label; frames.csv names a dive's frames")
        remarks.append(f"{len(unknown)} labels were left out, such as {first}")
    return [(frames[name][0].pixels, own) for name, own in boxes.items()]


def _without_objects(
    fitter: Fitter, codes: list[Code], density: Density, threshold: float, remarks: list[str]
) -> list[Code]:
    """Leave out the few frames that plainly hold an object. What turns up in many frames is the site's own."""
    peaks = [fitter.peak(code, density) for code in codes]
    limit = max(threshold + PLAINLY, float(np.quantile(peaks or [0], 0.75)))
    kept = [code for code, peak in zip(codes, peaks, strict=True) if peak <= limit]
    if left_out := len(codes) - len(kept):
        remarks.append(f"{left_out} of {len(codes)} frames seem to hold an object, and were left out")
    return kept


def _pictures(feedback: Iterable[Judged], verdict: str) -> list[Array]:
    contents = [judged.picture for judged in feedback if judged.verdict == verdict and judged.picture]
    pictures = [cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) for content in contents]
    if any(picture is None for picture in pictures):
        raise ContactError(f"the review is damaged: the picture of a contact that was {verdict} cannot be read")
    return [np.asarray(picture) for picture in pictures]
