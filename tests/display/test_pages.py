from nearkin.display.pages import Grid, lines, percent


def test_figures_align_right_and_text_left_even_in_wide_characters():
    assert list(lines([Grid(["name", "n"], [["企鹅", 5], ["a", 1250]])])) == [
        "  name     n",
        "  企鹅     5",
        "  a     1250",
    ]


def test_a_narrow_screen_drops_columns_but_not_those_that_matter_most():
    grid = Grid(["aaaa", "bbbb", "cccc", "dddd", "eeee", "ffff", "last"], [list("1234567")], keep_last=1)
    header, row, remark = lines([grid], width=32)
    assert (header.split(), row.split()) == (["aaaa", "bbbb", "cccc", "dddd", "last"], list("12347"))
    assert "2 more columns" in remark


def test_other_grids_continue_underneath_and_lose_nothing():
    grid = Grid(["name", "bbbb", "cccc", "dddd"], [list("1234")])
    blocks = [line.split() for line in lines([grid], width=18)]
    assert blocks == [["name", "bbbb", "cccc"], ["1", "2", "3"], [], ["name", "dddd"], ["1", "4"]]


def test_a_share_reads_as_all_or_nothing_only_if_it_is():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
