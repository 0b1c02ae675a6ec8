import pytest

from support import surface

pytestmark = pytest.mark.integration


def test_the_released_probe_is_still_there():
    released = surface.released(surface.probe)
    assert released
    assert surface.breaks(released, dict(surface.probe())) == []
