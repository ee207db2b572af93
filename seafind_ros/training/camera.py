"""From dives, and any examples in them, to a camera model folder."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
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
OBJECT_MARGIN = 1.0  # log odds over the threshold, at which a frame plainly holds an object


@dataclass(frozen=True)
class _BoxedFrame:
    pixels: Array
    boxes: list[Array]  # two corners each, in normalised coordinates


@dataclass(frozen=True)
class _Supervision:
    """What the user has shown: labelled frames, and the thumbnails of a review."""

    boxed: list[_BoxedFrame]
    accepted: list[Array]
    rejected: list[Array]

    def in_words(self) -> list[str]:
        counts = {
            "labelled boxes": sum(len(frame.boxes) for frame in self.boxed),
            "accepted pictures": len(self.accepted),
            "rejected pictures": len(self.rejected),
        }
        return [f"{count} {what}" for what, count in counts.items() if count]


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
    remarks: list[str] = []
    accepted, rejected = _pictures(feedback, "accepted"), _pictures(feedback, "rejected")
    with new_folder(output) as built:
        model = Model(folder.GENERAL_MODEL, changed(settings, {"inference.threads": 1}).inference)
        fitter = Fitter(model, ValidityMask(settings.camera.mask), progress)
        general = model.prior_density()
        threshold = general.threshold.level(settings.camera.false_alarms_per_1000_frames / 1000)

        # Part the frames that show objects from those of clean seabed.
        labelled = {label.frame for label in labels}
        shown = {frame_key(name) for judged in feedback if judged.verdict == "accepted" for name in judged.frames}
        sites = [read_frames(dive, max(model.manifest.input_px), settings, labelled, remarks.append) for dive in dives]
        distinct_sites = dict(zip(map(Path.resolve, dives), sites, strict=True)).values()  # a dive may be named twice
        supervision = _Supervision(_boxed_frames(distinct_sites, labels, remarks), accepted, rejected)
        sites = [[frame for frame in site if frame_key(frame.name) not in labelled | shown] for site in sites]
        clean = spread([frame.pixels for site in sites for frame in site], MAX_CLEAN_FRAMES)
        codes = _without_objects(fitter, list(fitter.encoded(clean, "Encoding")), general, threshold, remarks)

        # Learn the seabed, and then the examples against it.
        density = _learn_seabed(fitter, codes, general, supervision)
        examples = _learn_examples(fitter, density, threshold, codes, clean, supervision, steps)

        folder.copy_general_graphs((*folder.FINE_GRAPHS, *folder.DEEP_GRAPHS), built)
        density.save(built / folder.DENSITY)
        examples.save(built / folder.EXAMPLES)
        trained_on = dict.fromkeys([*model.manifest.trained_on, *map(site_name, dives, sites), *supervision.in_words()])
        folder.write_manifest(built, model.manifest.model_copy(update={"trained_on": list(trained_on)}))
    if max(len(labels), len(accepted), len(rejected)) > MAX_EXAMPLES:
        remarks.append(f"of each kind of example, {MAX_EXAMPLES} were used, spread evenly over them")
    return list(dict.fromkeys(remarks))


def _learn_seabed(fitter: Fitter, codes: Sequence[Code], general: Density, supervision: _Supervision) -> Density:
    """A site's few frames give the median score. They cannot show the tail, so that stays the general model's."""
    density, peaks = fitter.learned(codes, general, MAX_CLEAN_FRAMES)
    median = float(np.median(peaks)) if len(peaks) else general.threshold.median
    if supervision.boxed or supervision.accepted:  # a higher threshold would take back what the examples add
        median = min(median, general.threshold.median)
    return density.as_prior(replace(general.threshold, median=median))


def _learn_examples(
    fitter: Fitter,
    density: Density,
    threshold: float,
    codes: Sequence[Code],
    clean: Sequence[Array],
    supervision: _Supervision,
    steps: int | None,
) -> Examples:
    if not (supervision.boxed or supervision.accepted or supervision.rejected):
        return Examples()
    seabed = [fitter.seabed_features(code, density, threshold) for code in codes]
    wanted = _from_review(fitter, density, supervision.accepted, clean)
    boxed = spread(supervision.boxed, MAX_EXAMPLES)
    encoded = fitter.encoded([frame.pixels for frame in boxed], "Learning the labels")
    for code, frame in zip(encoded, boxed, strict=True):
        wanted += [fitter.example(code, density, box) for box in frame.boxes]
        seabed.append(fitter.seabed_features(code, density, threshold, frame.boxes))
    unwanted = _from_review(fitter, density, supervision.rejected, clean)
    if not sum(map(len, seabed)):
        raise DiveError("the boxes leave no seabed to tell the objects from: add some frames of clean seabed")
    return fit_examples(wanted, unwanted, np.concatenate(seabed), threshold, steps)


def _from_review(
    fitter: Fitter, density: Density, thumbnails: Sequence[Array], clean: Sequence[Array]
) -> list[Example]:
    """The networks take whole frames, so each thumbnail is set into one of the site's clean ones."""
    if thumbnails and not clean:
        raise DiveError("every frame shows an object: give a dive with some clean seabed too")
    views: list[tuple[Array, Array]] = []
    for index, thumbnail in enumerate(spread(thumbnails, MAX_EXAMPLES)):
        views += in_context(thumbnail, clean[index % len(clean)])
    encoded = fitter.encoded([picture for picture, _ in views], "Learning the review")
    return [fitter.example(code, density, box) for code, (_, box) in zip(encoded, views, strict=True)]


def _boxed_frames(sites: Iterable[list[Photograph]], labels: Sequence[Label], remarks: list[str]) -> list[_BoxedFrame]:
    frames = defaultdict[str, list[Photograph]](list)
    for frame in chain.from_iterable(sites):
        frames[frame_key(frame.name)].append(frame)
    boxes = defaultdict[str, list[Array]](list)
    unknown = []
    for label in labels:
        if label.frame in frames:
            boxes[label.frame].append(_normalised_box(label, frames[label.frame]))
        else:
            unknown.append(label)
    if unknown:
        first = f"{unknown[0].place}: the dives have no frame {unknown[0].frame}"
        if not boxes:
            raise DiveError(f"{first}, nor that of any other label; frames.csv names a dive's frames")
        remarks.append(f"{len(unknown)} labels were left out, such as {first}")
    return [_BoxedFrame(frames[name][0].pixels, own) for name, own in boxes.items()]


def _normalised_box(label: Label, frames: list[Photograph]) -> Array:
    """`frames` are all that have the label's name."""
    if len(frames) > 1:
        raise DiveError(f"{label.place}: several frames are called {label.frame}; give them names of their own")
    size_px = frames[0].size_px
    box = (np.reshape(label.box_px, (2, 2)) / size_px).clip(0, 1)
    if (np.diff(box, axis=0) * size_px).min() < 1:
        width, height = size_px
        raise DiveError(f"{label.place}: the box is empty, or lies outside the frame's {width} x {height} pixels")
    return box


def _without_objects(
    fitter: Fitter, codes: list[Code], density: Density, threshold: float, remarks: list[str]
) -> list[Code]:
    """Leave out the few frames that plainly hold an object. What turns up in many frames is the site's own."""
    peaks = [fitter.peak(code, density) for code in codes]
    limit = max(threshold + OBJECT_MARGIN, float(np.quantile(peaks or [0], 0.75)))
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
