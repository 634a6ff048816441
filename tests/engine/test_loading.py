import gc
import weakref

from pibench.engine.loading import load_model


def test_a_dropped_model_is_freed_before_the_next_one_loads(tiny_model):
    gc.disable()
    try:
        first = load_model(tiny_model, "cpu")
        first.cycle = [first]
        weights = weakref.ref(first.lm_head)
        del first
        assert weights() is not None
        load_model(tiny_model, "cpu")
        assert weights() is None
    finally:
        gc.enable()
