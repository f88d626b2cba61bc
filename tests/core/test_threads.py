from unblur.core.progress import portion, portions
from unblur.core.threads import available, limited, parallel_map


def test_nested_maps_keep_their_order_and_share_one_budget():
    with limited(4):
        found = parallel_map(lambda a: parallel_map(lambda b: (a, b, available()), "xy"), "12")
        assert available() == 4
    assert found == [[(a, b, 1) for b in "xy"] for a in "12"]


def test_steps_add_up_to_the_whole_and_never_fall():
    seen = []
    first, second = portions(portion(seen.append, 0.5, 1), 2)
    second(1)
    first(0.5)
    first(0.25)
    first(1)
    assert seen == [0.75, 0.875, 1]
