import pytest

from lookupsite.engine.limits import Limits
from lookupsite.errors import Refusal
from tests.support.engine import read

PLAIN = "a row in plain English,1\n"


def table(words, before):
    return (
        "name,n\n"
        + PLAIN * before
        + "".join(f"{word},2\n" for word in words.split(";"))
        + PLAIN * 300
    )


@pytest.mark.parametrize("before", [0, 20_000])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Zürich;São Paulo;Crème brûlée"),
        ("cp1252", "£5"),
        ("cp1252", "España"),
        ("cp1251", "Москва;Новосибирск"),
        ("cp1253", "Αθήνα;Θεσσαλονίκη"),
        ("gbk", "北京;上海;广州"),
        ("cp932", "東京都;大阪府;ひらがな"),
        ("cp949", "서울특별시;부산광역시"),
    ],
)
def test_a_windows_code_page_gives_the_right_text(encoding, words, before):
    text = table(words, before)
    assert read(text.encode(encoding)) == read(text)


@pytest.mark.parametrize("before", [0, 20_000])
def test_a_latin_page_that_reads_otherwise_than_the_western_is_asked_about(before):
    content = table("Łódź;Gdańsk", before).encode("cp1250")
    readings = r"“Łódź,2” \(windows-1250\) or as “£ódŸ,2” \(windows-1252\)"
    with pytest.raises(Refusal, match=rf"Line {before + 2}: .*{readings}. Set the encoding"):
        read(content)
    assert read(content, encoding="windows-1250")[before + 1] == ["Łódź", "2"]


@pytest.mark.parametrize(
    "words",
    [
        *("£ 12.50", "£m", "20°C", "¥300", "5 µg", "12 m³", "Ø 12", "§ 4", "±0.5", "1½", "3×4"),
        *("Nº 5", "«Bonjour»", "ÄÖÜ", "Ibáñez", "5\xa0€", "£5;Zürich;45°"),
    ],
)
def test_signs_and_accents_among_plain_letters_are_western(words):
    text = table(words, 0)
    assert read(text.encode("cp1252")) == read(text)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1250", "5 zł;Płock"), ("cp1251", "5°;20°;Москва"), ("cp932", "テスト"), ("big5", "台北")],
)
def test_other_letters_with_the_bytes_of_those_signs_are_right_or_asked_about(encoding, words):
    text = table(words, 0)
    try:
        outcome = read(text.encode(encoding))
    except Refusal as refusal:
        outcome = refusal.code
    assert outcome in (read(text), "encoding")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1254", "Muğla"), ("cp1254", "Eskişehir;Çorum"), ("cp1257", "Vilkaviškis")],
)
def test_a_word_that_would_pass_for_icelandic_is_asked_about(encoding, words):
    with pytest.raises(Refusal, match=f"windows-{encoding[2:]}.*Set the encoding"):
        read(table(words, 0).encode(encoding))


def test_icelandic_is_still_read():
    text = table("Hafnarfjörður;Suðurnes", 0)
    assert read(text.encode("cp1252")) == read(text)


def test_a_site_that_detects_only_utf8_names_the_line_that_is_not():
    with pytest.raises(Refusal, match="Line 2: The text is not valid utf-8"):
        read(table("Zürich", 0).encode("cp1252"), limits=Limits(encodings=("utf-8",)))
