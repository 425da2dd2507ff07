"""The explorer: controls over the benchmark's cases, and the recordings that they look into."""

import base64
import copy
import html
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython.display import HTML, Image, display

from th2aten.rungs.names import RUNGS
from th2aten_check.bench import Recording
from th2aten_course import explorer_views as views
from th2aten_course.bench.cases import CASES
from th2aten_course.bench.sweep import find, sweep
from th2aten_course.explorer_kernels import Choice, Kernel, launched
from th2aten_course.lesson import H100, Lesson
from th2aten_course.show import show_code
from th2aten_cuda.gpu.machine import choose_device

SWEPT = [case for case in CASES if not case.size]  # the others have one size, so no curve
SIZES = [4**k for k in range(5, 15)]
TABS = (
    {"ladder": "Ladder", "cards": "Cards"},
    {"source": "Source", "ptx": "PTX", "traffic": "Traffic"},
)


def options(choice: Choice) -> dict[str, Sequence[Any]]:
    """What each control can be, given those before it."""
    cases = {case.name: case.dtypes for case in SWEPT if case.op == choice.op}
    return {
        "op": list(dict.fromkeys(case.op for case in SWEPT)),
        "layout": list(cases),
        "dtype": cases.get(choice.layout, ()),
        "rung": RUNGS,
        "size": SIZES,
    }


class Explorer:
    """Display it for the controls. `choose`, `measure`, `add` and `show` do the same from code."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.choice = lesson, Choice()
        self.recordings = {H100.name: lesson.recorded}
        self.recordings |= {
            path.name: Recording.load(path) for path in H100.parent.glob("h200.json")
        }
        self._shown = H100.name  # the recording whose ladder is drawn
        self._updating = False

        narrow = {"style": {"description_width": "initial"}, "layout": {"width": "auto"}}
        self.controls = {
            name: widgets.Dropdown(description=name, **narrow)
            for name in (*Choice._fields, "recording")
        }
        for name, control in self.controls.items():
            control.observe(self._reporting(partial(self._changed, name)), "value")
        self.button = widgets.Button(
            description=f"Measure on this {'GPU' if lesson.on_gpu else 'CPU'}",
            layout={"width": "auto"},
        )
        self.button.on_click(self._reporting(lambda _: self.measure()))
        self.upload = widgets.FileUpload(
            accept=".json", multiple=True, description="Add recordings", layout={"width": "auto"}
        )
        self.upload.observe(self._reporting(self._uploaded), "value")
        self.message = widgets.HTML()
        self.panes = {name: widgets.HTML() for group in TABS for name in group}
        self.tabs = [widgets.Tab([self.panes[name] for name in group]) for group in TABS]
        for tab, group in zip(self.tabs, TABS, strict=True):
            for index, title in enumerate(group.values()):
                tab.set_title(index, title)
            tab.observe(self._reporting(lambda _: self._update()), "selected_index")
        *first, recording = self.controls.values()
        rows = [
            widgets.HBox(row, layout={"flex_flow": "row wrap", "grid_gap": "4px 12px"})
            for row in (first, [recording, self.button, self.upload])
        ]
        self.widget = widgets.VBox([*rows, self.message, *self.tabs])
        self._update()

    def _ipython_display_(self) -> None:
        display(self.widget)

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        """What the present choice launches on a GPU."""
        return launched(self.choice)

    @property
    def _card(self) -> str:
        return views.card_for(self.recordings[self._shown])

    def choose(self, *, recording: str | None = None, **settings: Any) -> None:
        """Set op, layout, dtype, rung, size or recording. The others stay, where they still can."""
        if recording not in (None, *self.recordings):
            raise ValueError(f"recording must be one of {list(self.recordings)}, not {recording!r}")
        if unknown := settings.keys() - set(Choice._fields):
            raise TypeError(f"There is no {unknown.pop()}; there are {', '.join(Choice._fields)}")
        choice = self.choice._replace(**settings)
        for name in Choice._fields:
            value, allowed = getattr(choice, name), options(choice)[name]
            if value not in allowed and name in settings:
                raise ValueError(f"{name} must be one of {list(allowed)} here, not {value!r}")
            kept = value if value in allowed else getattr(Choice(), name)
            choice = choice._replace(**{name: allowed[allowed.index(kept)]})
        names = [self._shown, *self.recordings]
        with_case = (name for name in names if self.recordings[name].select(*choice.case))
        self.choice, self._shown = choice, recording or next(with_case, self._shown)
        self.message.value = ""  # it spoke of the earlier choice
        self._update()

    def measure(self, device: str | None = None) -> Recording:
        """Check and time the chosen case, on every rung and at every size that fits.

        If the chosen size is not among them, the choice moves to the nearest one that is.
        """
        device = choose_device(device or self.lesson.device)
        name, wanted = f"this {'CPU' if device == 'cpu' else 'GPU'}", self.choice.size
        self.message.value = f"Measuring on {name}…"
        try:
            # A copy, so that a run which fails or is interrupted leaves the earlier ones whole.
            new = copy.copy(self.recordings.get(name) or Recording.start(device))
            new.series = [s for s in new.series if (s.op, s.case, s.dtype) != self.choice.case]
            sweep([find(*self.choice.case)], device, quick=self.lesson.quick, into=new)
        finally:
            self.message.value = ""
        self.recordings[name], self._shown = new, name
        series = new.select(*self.choice.case).get(self.choice.rung)
        sizes = [size for size in SIZES if series and size in series.sizes]
        if sizes and self.choice.size not in sizes:
            nearest = min(sizes, key=lambda size: abs(size.bit_length() - wanted.bit_length()))
            self.choice = self.choice._replace(size=nearest)
            self.message.value = (
                f"{views.power(wanted)} elements are not measured on {name}, "
                f"so the size is now {views.power(nearest)}."
            )
        self._update()
        return new

    def add(self, *paths: str | Path) -> None:
        """Add recordings: files, or folders of them. Bad ones raise, once the good ones are in."""
        files = []
        for path in (Path(path).expanduser() for path in paths):
            files += sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]
            if path.is_dir() and not any(path.glob("[!.]*.json")):
                raise ValueError(f"{path} holds no .json file, so nothing was added")
        self._add((file.name, partial(Recording.load, file)) for file in files)

    def show(self, *names: str) -> None:
        """Show "ladder", "cards", "source", "ptx" or "traffic" as output that a file keeps."""
        for name in names:
            if name == "source":  # as Markdown, which every viewer colours
                display(HTML(views.launches(self.choice, self._card)))
                parts = (part for kernel in self.kernels for part in views.listings(kernel))
                for caption, language, code in dict.fromkeys(parts):
                    show_code(code, language, f"*{caption}*")
                continue
            view = self.view(name)
            if view.png:
                display(Image(view.png, metadata={"alt": view.alt}))  # IPython 7 has no alt=
            display(HTML(view.html))

    def view(self, name: str) -> views.View:
        if name == "ladder":
            return views.ladder(self.choice, self.recordings[self._shown])
        if name == "cards":
            return views.cards(self.choice, self.recordings)
        if name not in self.panes:
            raise ValueError(f"There is no view {name!r}; there are {', '.join(self.panes)}")
        return getattr(views, name)(self.choice, self._card)

    def _add(self, sources: Iterable[tuple[str, Callable[[], Recording]]]) -> None:
        faults, news = [], []
        for name, load in sources:
            try:
                recording = load()
            except ValueError as error:
                faults.append(str(error))
                continue
            name = views.one_line(name)
            if same := [key for key, known in self.recordings.items() if known == recording]:
                under = "" if same[0] == name else f", as {views.literal(same[0])}"
                news.append(f"{views.literal(name)} was here already{under}.")
                continue
            while name in (*self.recordings, "this CPU", "this GPU"):
                name += "′"  # half the class calls its file mine.json
            self.recordings[name] = recording
            news.append(f"Added {views.literal(name)}: {views.literal(recording.label)}.")
        self.message.value = f'<p role="status">{"<br>".join(news)}</p>' if news else ""
        self._update(cards=not faults)
        if faults:
            raise ValueError("\n".join(faults))

    def _uploaded(self, change: Any) -> None:
        files = change.new
        if isinstance(files, dict):  # ipywidgets 7, as on Colab
            files = [{"name": name, **file} for name, file in files.items()]
            change.new.clear()
        elif files:
            self.upload.value = ()  # or the same file again would be no change, and get no answer
        else:
            return
        self._add(
            (file["name"], partial(Recording.parse, bytes(file["content"]), file["name"]))
            for file in files
        )

    def _changed(self, name: str, change: Any) -> None:
        self.choose(**{name: change.new})

    def _reporting(self, callback: Callable[[Any], object]) -> Callable[[Any], None]:
        """Jupyter puts a callback's error in a log that nobody opens. Show it, and raise it too."""

        def run(event: Any) -> None:
            if self._updating:
                return
            self.message.value = ""
            try:
                callback(event)
            except Exception as error:
                lines = f"{type(error).__name__}: {error}".splitlines()
                text = "<br>".join(html.escape(views.one_line(line, 1000)) for line in lines)
                self.message.value += f'<p role="alert" style="color: #d32f2f">{text}</p>'
                raise

        return run

    def _update(self, cards: bool = False) -> None:
        """Bring the controls and the two open tabs into line with the choice."""
        values = {**self.choice._asdict(), "recording": self._shown}
        self._updating = True
        try:
            for name, allowed in {**options(self.choice), "recording": self.recordings}.items():
                control = self.controls[name]
                labelled = tuple((views.power(v) if name == "size" else v, v) for v in allowed)
                if control.options != labelled:
                    control.options = labelled
                control.value = values[name]
            if cards:
                self.tabs[0].selected_index = 1
        finally:
            self._updating = False
        names = [
            list(group)[tab.selected_index] for tab, group in zip(self.tabs, TABS, strict=True)
        ]
        drawn = {}
        try:
            for name in names:
                view = self.view(name)
                data = base64.b64encode(view.png).decode()
                image = f'<img alt="{view.alt}" src="data:image/png;base64,{data}">'
                drawn[name] = image + view.html if data else view.html
        finally:  # a pane that failed is emptied: it would show an earlier choice
            for name, pane in self.panes.items():
                pane.value = drawn.get(name, "")
