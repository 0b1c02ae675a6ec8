from graphsvc.model.memo import FEWEST_ITEMS, remembered


def test_a_result_is_kept_for_equal_large_lists_and_for_no_others():
    totals = remembered(2)(lambda numbers: [sum(numbers)])
    large, other, third = ([start, *range(FEWEST_ITEMS)] for start in range(3))
    first = totals(large)

    assert totals(other) == [sum(other)]
    assert all(totals([number]) == [number] for number in range(5))
    assert totals(list(large)) is first
    assert totals(third) == [sum(third)]
    assert totals(large) == first
    assert totals(large) is not first
