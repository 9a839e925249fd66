import pickle

import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from unisono import UnisonoError, check, combine, score
from unisono.combining.glossary import Glossary
from unisono.text.marks import unpaired
from unisono.text.protected import numbers

METHODS = ["select", "network", "paper"]
every_method = pytest.mark.parametrize("method", METHODS)


def one(*texts, to="en", source=None, **options):
    systems = {f"s{number}": [text] for number, text in enumerate(texts)}
    return combine(systems, to, None if source is None else [source], **options)[0]


@given(st.text().filter(lambda text: "\n" not in text), st.integers(1, 3), st.sampled_from(METHODS))
def test_identical_inputs_come_back_byte_for_byte(text, count, method):
    assert one(*[text] * count, method=method) == text


pieces = st.sampled_from(
    [" the", " cat", " sat", " on", " mat", ",", ".", " (a", " b)", " 12", " 7", " “x”", "猫", " "]
)


@given(st.lists(st.lists(pieces, max_size=14).map("".join), min_size=2, max_size=5), st.sampled_from(METHODS))
def test_splices_keep_numbers_and_brackets_as_some_input_has_them(texts, method):
    result = one(*texts, method=method)
    assert (numbers(result), unpaired(result)) in [(numbers(text), unpaired(text)) for text in texts]
    assert result.strip() or not any(map(str.strip, texts))
    if method == "network":  # every run of three characters is some input's, so nothing is glued or doubled
        assert all(any(result[i : i + 3] in text for text in texts) for i in range(len(result) - 2))


@pytest.mark.parametrize("method", ["network", "paper"])
def test_words_are_voted_on_where_every_input_is_wrong_somewhere(method):
    right = "Yesterday the old man walked slowly along the river and then went home for dinner."
    wrong = [right.replace(*pair) for pair in [("old", "odd"), ("river", "liver"), ("dinner", "diner")]]
    result = one(*wrong, method=method)
    assert result == right and len(result.spans) > 1
    assert all(span.text in wrong[int(name[1])] for span in result.spans for name in span.systems)
    assert pickle.loads(pickle.dumps(result)).spans == result.spans


def test_without_a_profile_whole_segments_are_chosen_in_any_order_of_systems():
    systems, reference = toys.noisy_systems(220)
    results = combine(systems, "en")
    assert all(result in row for result, row in zip(results, zip(*systems.values(), strict=True), strict=True))
    assert combine(dict(reversed(systems.items())), "en") == results
    assert score({"best": systems["s0"], "ours": results}, reference, to="en")["ours"]["bleu"].gain > 0


@every_method
def test_an_intact_minority_wins_and_no_intact_input_is_flagged(method):
    source, intact = "Hello %1$s, <b>{count}</b> files", "Hallo %1$s, <b>{count}</b> Dateien"
    broken = "Hallo % 1 $ s, <b>{Anzahl}</b> Dateien"
    assert one(broken, broken, intact, to="de", source=source, method=method) == intact
    assert "placeholders" in one(broken, broken + "!", to="de", source=source, method=method).flags


def test_a_number_that_differs_is_flagged_not_rejected():
    result = one("30,000 people came", "30,000 people came", "3 people came", source="来了3万人")
    assert (result, result.flags) == ("30,000 people came", ["numbers"])


@every_method
def test_a_lone_wrong_number_loses_to_the_source_and_the_majority(method):
    result = one(
        "Die Stadt hat im letzten Frühjahr 1.200 Bäume den Fluss entlang gepflanzt.",
        "Die Stadt hat in der letzten Feder 1.200 Bäume entlang des Flusses gepflanzt.",
        "Die Stadt hat im letzten Frühjahr 1.020 Bäume entlang des Flusses gepflanzt.",
        source="The city planted 1,200 trees along the river last spring.",
        to="de",
        method=method,
    )
    assert "1.200" in result and not result.flags


@every_method
@pytest.mark.parametrize("bad", ["", "I'm sorry, but I can't translate that.", "Der Hund bellt " * 9])
def test_failed_lines_lose(method, bad):
    good = "Der Hund bellt den Briefträger an."
    result = one(bad, good, to="de", method=method)
    assert result == good and list(result.faults) == ["s0"]


def test_an_apology_in_the_source_is_not_a_refusal():
    texts = ["I'm sorry, I can't help with that request.", "I am afraid I can't help with that request."]
    assert not one(*texts).faults


@pytest.mark.parametrize("source", ["", " ", "-", "5"])
def test_lines_without_language_are_copied(source):
    assert one("Hello", "Hello", source, source=source) == source


@every_method
def test_an_unclosed_bracket_loses(method):
    assert not unpaired(one("He left (for good.", "He left (for ever).", "He went (for good).", method=method))


def test_spellings_vote_together_and_the_output_keeps_one():
    result = one(
        "El și ea merg acasă și dorm.", "El şi ea merg acasă şi dorm.", "Ei merg la casă.", to="ro", method="network"
    )
    assert result == "El și ea merg acasă și dorm."


def test_a_long_list_is_still_one_vote():
    many = [[f"the dog barks at night {'!' * rank}" for rank in range(16)]]
    few = [["a cat sleeps all day", "a cat sleeps all day long"]]
    assert combine({"many": many, "few": few, "other": ["a cat sleeps all the day"]}, "en")[0].startswith("a cat")


@every_method
def test_a_glossary_overrules_the_majority(method):
    texts = ["Öffnen Sie das Verzeichnis."] * 2 + ["Öffnen Sie den Ordner."]
    options = {"to": "de", "source": "Open the Folder.", "method": method, "glossary": {"folder": "ordner"}}
    assert one(*texts, **options) == texts[2]
    assert one(*texts[:2], **options).flags == ["glossary"]


@pytest.mark.parametrize(
    "lines",
    [
        ["folder\tOrdner", "hard disk\tFestplatte, intern"],
        ["Our terms", "", "Source;Target", "folder;Ordner", ";", "hard disk;Festplatte, intern"],
        [";folder;;Ordner", ";hard disk;;Festplatte, intern"],
        ["en,de,note", "Folder, Ordner,", 'hard disk,"Festplatte, intern",x'],
    ],
)
def test_glossaries_as_spreadsheets_save_them(write, lines):
    required = Glossary.load(write("terms.csv", lines)).required("The source folder on the hard disk en route")
    assert required == [["ordner"], ["festplatte,intern"]]


@pytest.mark.parametrize("method", ["select", "network"])
def test_a_reranker_gets_the_last_word_when_untuned(method):
    def prefer_cats(sources, texts):
        assert set(sources) == {"src"}
        return [float("cat" in text) for text in texts]

    assert (
        one("the dog sat", "the dog sat down", "the cat sat", source="src", method=method, rerank=prefer_cats)
        == "the cat sat"
    )


@pytest.mark.parametrize("separator", [" ", ""])
def test_a_very_long_line_is_spliced_whole(separator):
    words = [f"w{chr(97 + n % 26)}{chr(97 + n // 26 % 26)}" if separator else chr(0x4E00 + n) for n in range(2000)]
    texts = [separator.join([*words[:place], "错", *words[place + 1 :]]) for place in (100, 1000, 1900)]
    assert one(*texts, to="en" if separator else "zh", method="network") == separator.join(words)


def merged(lines, line):
    return [*lines[: line - 1], " ".join(lines[line - 1 : line + 1]), *lines[line + 1 :]]


@pytest.mark.parametrize("count", [2, 4])
def test_a_shift_with_matching_counts_is_named_and_gets_no_vote(count):
    systems, source = toys.noisy_systems(40, noise=[0.1] * count)
    systems["s0"] = [*merged(systems["s0"], 12), "I hope that this translation helps you with your work!"]
    shifts = [finding[:3] for finding in check(systems, "bzd", source) if finding.fault == "shifted"]
    assert len(shifts) == 1 and shifts[0][:2] == ("s0", 12) and shifts[0][2] >= 39
    results = combine(systems, "bzd", source)
    assert all("s0" not in span.systems for result in results[11:] for span in result.spans)


def test_unequal_counts_give_both_and_where_the_shift_starts():
    systems, _ = toys.noisy_systems(620, noise=[0.1] * 3)
    systems["s1"] = merged(systems["s1"], 230)
    with pytest.raises(UnisonoError, match=r"s1 has 619 lines, but s0 has 620.*from line 230"):
        combine(systems, "en")


def test_check_finds_the_wrong_language_and_passes_clean_text():
    english = "The committee will publish its long report at the end of the month."
    german = "Der Ausschuss wird seinen langen Bericht am Ende des Monats veröffentlichen."
    assert not check({"a": [german, "OK", ""]}, "de", [english, "OK", ""])
    findings = check({"a": [english, "", "Hallo"]}, "de", [english, "Yes", "Hello %s"])
    assert [(finding.line, finding.fault) for finding in findings] == [
        (1, "language"),
        (2, "empty"),
        (3, "placeholders"),
    ]
