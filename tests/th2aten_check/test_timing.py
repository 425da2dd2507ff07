"""The clocks. Never how fast."""

from unittest.mock import Mock

from th2aten_check.bench import measure, timing


def test_contenders_take_turns_after_a_reset_and_a_warm_up(device):
    log = []
    calls = {name: lambda name=name: log.append(name) for name in "ab"}
    timings = measure(calls, device, repeats=3, reset=lambda: log.append("-"))
    assert "".join(log) == "-a-b" * 4
    assert all(t.low <= t.us <= t.high for t in timings.values())


def test_a_call_whose_python_outlasts_the_spin_gets_a_longer_one(monkeypatch):
    """Or a slow host's time is charged to the kernel. The card here is a mock."""
    card, spins = Mock(), []
    card.cuda.Event().elapsed_time.return_value = 1.0
    started = card.cuda.Event().query
    monkeypatch.setattr(timing, "torch", card)
    monkeypatch.setattr(timing, "spin", spins.append)
    calls = {
        "slow": lambda: started.configure_mock(return_value=True),
        "quick": lambda: started.configure_mock(return_value=False),
    }
    measure(calls, "cuda", repeats=2)
    assert [cycles > spins[0] for cycles in spins] == [False, False, True, False, True, False]
