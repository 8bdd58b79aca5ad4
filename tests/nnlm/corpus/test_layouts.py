"""Real corpora's layouts give their text and only that, and prose is taken for none of them."""

import json
import random
import re
import textwrap
from contextlib import suppress
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import nnlm
from nnlm.corpus import splits
from nnlm.corpus.records import NotText, UnreadableFile
from nnlm.errors import NnlmError
from tests.nnlm.corpus.samples import as_json_lines, as_text, lines_of, read, save

CASES = Path(__file__).with_name("layouts")
# The file does not say which field or column is meant, and its message names this setting.
NEEDED = {
    "bang-separated": ({"columns": [4]}, r"input\.columns=4  '老街上"),
    "list-of-strings": ({"fields": ["paragraphs"]}, None),
    "list-of-messages": ({"fields": ["messages.content"]}, None),
}
LINES = lines_of(40)
ENGLISH = [
    "The ferry left the harbour a little after six, while the lamps along the quay were still "
    "burning. Nobody on deck said much until the cook came up with a pot of tea and some bread.",
    "By noon the island had risen out of the haze, low and green. We carried the boxes up the "
    "hill ourselves, because the only cart had lost a wheel and its owner was away at sea.",
    "“Is that all?” she asked.",
    "It was not. Behind the house there stood a shed full of nets, and in the nets slept a cat "
    "that nobody would admit to feeding, though it was plainly fed by every one of them.",
]


def words(texts):
    return [tokens for tokens in nnlm.Tokenizer().cut(list(texts)).to_pylist() if tokens]


def texts_of(file, **settings):
    texts, _, rejects = read(file, **settings)
    assert not rejects
    return [" ".join(text.split()) for text in texts if text.strip()]


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir() if path.is_dir()))
def test_each_case_gives_its_expected_text(case):
    settings, message = NEEDED.get(case, ({}, None))
    found = words(texts_of(CASES / case, **settings))
    if case == "links":  # Each is one token, which the expected text leaves out.
        links = [token for text in found for token in text if token.isascii() and len(token) > 1]
        assert len(links) == 4
        found = [
            [t for t in text if t not in (*links, "@", "山间", "小", "茶馆")] for text in found
        ]
    assert found == words((CASES / f"{case}.expected.txt").read_text().splitlines())
    if message:
        with pytest.raises(NnlmError, match=message):
            read(CASES / case)


def each(template, lines=LINES, separator="\n"):
    labels = ["体育", "财经", "时政"]
    return separator.join(
        template.format(text=text, n=n, bit=n // 3 % 2, label=labels[n % 3], s=f"{n:02}")
        for n, text in enumerate(lines, 1)
    )


def tagged(sign, tags):
    cut = nnlm.Tokenizer().cut(LINES).to_pylist()
    return as_text(
        " ".join(
            f"{word}{sign}{tags[len(word + line[0]) * at % len(tags)]}"
            for at, word in enumerate(line)
        )
        for line in cut
    )


def by_character(template):
    tags = ["O", "B-PER", "I-PER", "O"]
    return "\n".join(
        as_text(template.format(char, tags[at % 4]) for at, char in enumerate(line))
        for line in LINES
    )


SAME_TEXT = {
    "sogou.txt": each("<doc>\n<url>http://a.example/{n}</url>\n<content>{text}</content>\n</doc>"),
    "rooted.xml": '<?xml version="1.0"?>\n<docs>\n'
    + each("  <doc id='{n}'><date>2020</date><text><![CDATA[{text}]]></text></doc>")
    + "\n</docs>\n",
    "trec": each(
        '<DOC id="X{n}" type="story" >\n<DATELINE>\n某社\n</DATELINE>\n'
        "<TEXT>\n<P>\n{text}\n</P>\n</TEXT>\n</DOC>"
    ),
    "sourced": each("<doc>\n<source>某报</source><time>{n}</time><body>{text}</body></doc>"),
    "wiki_00": each('<doc id="{n}" url="?curid={n}" title="{text}">\n{text}\n\n</doc>'),
    "escaped": each(
        '<doc id="{n}">\n&lt;a href="x"&gt;{text}&lt;/a&gt;&lt;ref name="a" /&gt;\n</doc>'
    ),
    "characters.txt": as_text(
        " ".join(f"{c}/{('O', 'B-LOC', 'I-LOC')[ord(c) % 3]}" for c in line) for line in LINES
    ),
    "objects.txt": as_json_lines(LINES),
    "array.jsonl": json.dumps([{"text": line} for line in LINES], indent=1),
    "one-line.jsonl": json.dumps([{"text": line} for line in LINES]),
    "row-by-row.jsonl": "[\n" + each('{{"text": "{text}"}}', separator=",\n") + "\n]",
    "array": json.dumps([{"text": line} for line in LINES]),
    "strings.json": json.dumps(LINES),
    "dialogues.jsonl": each('["{text}"]'),
    "messages.jsonl": each(
        '{{"text": [{{"from": "gpt", "value": "{text}"}}, {{"content": null}}]}}'
    ),
    "parts.jsonl": each('{{"text": [{{"content": [{{"type": "image"}}, {{"text": "{text}"}}]}}]}}'),
    "tags.txt": each(
        '<p class=a>{text}<img alt="a > b" src="{n}.png"/></p><!-- {n} --><script>a<b</script>'
    ),
    "colours.log": each("\x1b[1;31m{text}\x1b[0m\x1b[K"),
    "entities.csv": "text\n" + each("&nbsp;{text}&amp;nbsp;&#x20;"),
    "film.txt": each('{n}\n00:01:{s},000 --> 00:01:{s},900\n<font color="#fff">{text}</font>\n'),
    "talk.vtt": "WEBVTT\n\nSTYLE\n::cue {}\n\n"
    + each("NOTE 注{n}\n\ncue-{n}\n01:{s}.000 --> 01:{s}.900 line:0\n<c.red>{text}</c>\n"),
    "film.ssa": "[Script Info]\n[Events]\nFormat: Start, End, Text\n"
    + each("Dialogue: 0:00:{s}.00,0:00:{s}.90,{{\\b1}}{text}\nDialogue: 0,0,{{\\p1}}m 0 0 l 9 9"),
    "song.lrc": "[by:某人]\n" + each("[00:{s}.10][01:{s}.10]<00:{s}.10>{text}"),
    "people.txt": tagged("/", ["n", "v", "w", "ns", "ude1"]),
    "treebank.txt": tagged("_", ["NN", "VV", "PU", "DEG"]),
    "ner.bmes": by_character("{}\t{}"),
    "ner.txt": "-DOCSTART- -X- O\n\n" + by_character("{} n {}"),
    "label-first.txt": each("{label}\t{text}"),
    "label-last.txt": each("{text}\t{bit}"),
    "keys.txt": each("{n}\t2024-01-09 08:{s}\t{text}\t{label}"),
    "header.txt": "label\ttext_a\n" + each("{bit}\t{text}"),
    "named.txt": "title\ttext\n" + each("标题第{n}篇\t{text}"),
    "bars.txt": each("LJ001-00{s}|{text}"),
    "comma.txt": each("{bit},{text}"),
    "classes.txt": each("{label},{text}"),
    "classes-last.txt": each("{text},{label}"),
    "counted.txt": each("{n},{text}"),
    "one-odd-line.txt": each("{bit},{text}", LINES[:-1]) + f"\n{LINES[-1]}",
    "exported.txt": "label,text\n" + each('{bit},"{text}"'),
    "two-keys.txt": each("{n},{bit},{text}"),
    "from-excel.txt": "id\ttext\n" + each('{n}\t"\n{text}"'),
    "paths.txt": each("/wav/a{n}.wav {text}"),
    "chat.conv": each("E\nM {text}"),
    "segments.sgm": each('<doc id="{n}">\n<p>\n<seg id="1">{text}</seg>\n</p>\n</doc>'),
    "reviews.txt": each('<review id="{n}">\n{text}\n</review>'),
    "tag-column.txt": each("{text}\tO B-PER I-PER O"),
    "ner-zero.txt": by_character("{}\t{}").replace("O\n", "0\n"),
    "ner-reversed.txt": re.sub(r"([BI])-PER", r"PER-\1", by_character("{}\t{}")),
    "ner-places.txt": by_character("{}0\t{}"),
    "stars.txt": each("{text};{bit}"),
    "quoted.txt": "导出的数据\n\n" + each('"{label}"\t"{text}"'),
    "coloured.txt": each("\x1b[32mutt{n} {text}\x1b[0m"),
    "blank.txt": each("{bit} {text}"),
    "speech.txt": each("103-1240-00{s} {text}"),
    "text": each("utt{n} {text}"),
    "fasttext.txt": each("{text}\t__label__{label}"),
    "labels.csv": each("{label},{text}"),
    "titled.csv": "导出,2024\n,\n" + each("{n},{text},{bit}").replace(",2024", ""),
    "alone.csv": each("{text}"),
    "keys.tsv": each("id_{n}\t{label}\t{text}"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
@pytest.mark.parametrize("name", SAME_TEXT)
def test_other_files_of_each_kind(tmp_path, name, encoding):
    file = save(tmp_path / name, SAME_TEXT[name].replace("\n", "\r\n").encode(encoding))
    assert [text.replace(" ", "") for text in texts_of(file)] == LINES


@pytest.mark.parametrize("name", SAME_TEXT)
def test_a_layout_is_the_same_however_the_file_is_split(tmp_path, monkeypatch, name):
    file, draw = save(tmp_path / name, SAME_TEXT[name]), random.Random(name)
    whole = read(file)
    for split_bytes in (draw.randint(20, 60), draw.randint(60, 2000)):
        monkeypatch.setattr(splits, "BLOCK_BYTES", draw.choice([37, 500]))
        assert read(file, split_bytes=split_bytes, encoding="utf-8") == whole


PROSE = {
    "comparisons": "if a<b and c>d then x<y\n当 a<b 时，1/2 和 3/4 都小于 1，R&D 和 AT&T; 也是\n"
    "vector<int> v;",
    "about tags": "The <div> element is a block, and <b> makes text bold.\n用 `<br>` 换行。",
    "tokenized": " <s> the <unk> rose N % </s>\n no it was n't <unk>\n<unk> <unk> said",
    "fractions": "1/2 1/3 3/4\n5/6 7/8 9/10\nand/or either/or yes/no km/h\n",
    "paths": "usr/bin usr/lib etc/ssh\nvar/log src/app docs/api\nuser_id max_len file_name",
    "quatrains": "小桥连野岸，细雨过前村。\n独坐听流水，归来月满门。\n" * 9,
    "couplets": "春风吹过江南两岸柳色青青，渔舟唱晚，\n秋雨打湿塞北千山雁声阵阵。牧笛吹寒，\n" * 9,
    "unpunctuated": "天地玄黄宇宙洪荒日月盈昃辰宿列张\n寒来暑往秋收冬藏闰余成岁律吕调阳\n" * 9,
    "half lines": "小桥连野岸\t细雨过前村。\n独坐听流水\t归来月满门。\n霜落菜园白\t鸡鸣竹屋低。",
    "blank verse": "The tide went out. It left along the sand\nA line of weed and shells, and "
    "we walked on\nUntil the light had gone. No boat came in\n"
    "That night or any other night that year\nAnd no one asked.",
    "free verse": "the rain has stopped. a bird\nis trying out the one note it remembers "
    "from last spring\nand i am listening\nas if it were a letter. as if\nsomeone had written",
    "sentences": as_text(re.split(r"(?<=\.) ", " ".join(ENGLISH))),
    "headlines": as_text(line[:-1] for line in LINES),
    "numbered": each("{n} {text}") + "\n" + each("{n} {text}"),
    "items": each("{n}. {text}"),
    "years": each("19{s} {text}"),
    "diary": each("2024-01-{s} {text}"),
    "products": "iPhone15 今天发布。\nRTX4090 已经涨价。\nCOVID-19 改变了习惯。",
    "speakers": each("{label}：{text}"),
    "segmented": "我们 今天 学习\n我们 明天 工作\n我们 喜欢 北京\n我们 需要 时间",
    "indented": each("\t{text}"),
    "parallel": each("{text}\tThe same in English, more or less, no. {n}."),
    "table": "| 名称 | 数量 |\n| --- | --- |\n| 苹果 | 3 |\n| 香蕉 | 5 |",
    "brackets": '[1] 这是第一条注释。\n["引文"] 也是。\n{"a": 1} 是一个对象。',
    "source": Path(textwrap.__file__).read_text(),
    "questions": "这个季节，去哪里玩比较好一些\n谁知道这本书的作者到底是哪位\n"
    "给这些字加上偏旁，再组成新词\n哪里可以学跳舞？",
    "comments": as_text(f"# {line}" for line in textwrap.wrap(" ".join(ENGLISH))) + "x = 1.",
    "models": each("RTX40{n}0 {text}", LINES[:5]),
    "phones": each("iPhone1{n} {text}", LINES[:5]),
    "words": "苹果\n香蕉\n\n橘子\n葡萄",
}


@pytest.mark.parametrize("name", PROSE)
def test_prose_stays_as_it_is(tmp_path, name):
    assert read(save(tmp_path / "a.txt", PROSE[name])).texts == PROSE[name].removesuffix(
        "\n"
    ).split("\n")


@pytest.mark.parametrize("count", [4, 10, 50])
@pytest.mark.parametrize(
    "text",
    [
        "我 做 了 B 超 检查 以后 就 回 家 了",
        "Today I went in to the shop",
        "好的,我们明天上午一起去看看",
        "1 月的天气比去年冷得多",
        "今天上半场两队的比分是 1",
        "小爱同学 明天的天气怎么样",
        "你吃过饭了吗？我们一起去街对面那家店吃面吧",
    ],
)
def test_versions_of_a_sentence_stay_as_they_are(tmp_path, text, count):
    draw = random.Random(count)
    places = [at for at, char in enumerate(text) if char.isalpha() and at > 4]
    lines = [
        text[:at] + draw.choice("的地得") + text[at + 1 :] for at in draw.choices(places, k=count)
    ]
    lines[-1] += "。"
    assert read(save(tmp_path / "a.txt", as_text(lines))).texts == lines


@pytest.mark.parametrize("width", [40, 60, 72, 80])
@pytest.mark.parametrize(("indent", "gap"), [("", "\n\n"), ("    ", "\n")])
def test_wrapped_english(tmp_path, width, indent, gap):
    paragraphs = ["CHAPTER ONE", *ENGLISH * 3]
    text = gap.join(textwrap.fill(each, width, initial_indent=indent) for each in paragraphs)
    file = save(tmp_path / "a.txt", text)
    assert texts_of(file) == texts_of(file, split_bytes=200) == paragraphs
    assert read(file, unwrap=False).texts == text.split("\n")


@pytest.mark.parametrize("width", [18, 35, 40])
@pytest.mark.parametrize(("indent", "gap"), [("", "\n\n"), ("\u3000\u3000", "\n"), ("    ", "\n")])
def test_wrapped_chinese(tmp_path, width, indent, gap):
    paragraphs = [
        "".join(LINES[start : start + 4]).replace("北京", "2024年") for start in range(0, 40, 4)
    ]
    wrapped = ["\n".join(re.findall(f".{{1,{width}}}", indent + each)) for each in paragraphs]
    file = save(tmp_path / "a.txt", gap.join(wrapped))
    assert texts_of(file) == paragraphs
    starts = [n for n, line in enumerate(read(file, unwrap=False).texts, 1) if line[:1].isspace()]
    assert not indent or read(file).lines == starts


CLAUSES = [re.sub("[，。]", "", line) for line in LINES]
SNIPPETS = [(line * 9)[:30] for line in lines_of(60)]


@pytest.mark.parametrize(
    ("name", "content", "message", "settings", "expected"),
    [
        ("a.txt", each("{n}\t{text}\t{text}"), "input.columns=2", {"columns": [3]}, LINES),
        ("a.txt", each("作者{n}\t{text}"), "input.columns=all", {"columns": [2]}, LINES),
        ("a.txt", each("{bit}3 {text}"), "input.columns=2", {"columns": [2]}, LINES),
        ("a.txt", each("{label} {text}"), "input.columns=2", {"columns": [2]}, LINES),
        ("a.txt", each("1 {text}"), "input.columns=2", {"columns": [2]}, LINES),
        ("a.txt", each("{label},{text}", CLAUSES), "input.columns=all", {"columns": [2]}, CLAUSES),
        ("a.csv", each("{text},{text},{bit}"), "input.text_field=1", {"fields": [2]}, LINES),
        ("a.txt", as_text(SNIPPETS), "input.unwrap=true", {"unwrap": False}, SNIPPETS),
        (
            "a.xml",
            '<?xml version="1.0"?>\n<a><b>你好</b></a>',
            "input.format=html",
            {"format": "html"},
            ["你好"],
        ),
    ],
    ids=["pairs", "names", "numbers", "labels", "sorted", "openers", "table", "snippets", "xml"],
)
def test_a_doubtful_file_stops_with_its_line_and_the_settings(
    tmp_path, name, content, message, settings, expected
):
    file = save(tmp_path / name, content)
    with pytest.raises(NnlmError, match=message) as stop:
        read(file)
    assert any(repr(line[:12])[1:-1] in str(stop.value) for line in content.splitlines())
    assert texts_of(file, **settings) == expected


def test_labels_before_whole_books(tmp_path):
    books = ["".join(LINES) * 30] * 5
    assert texts_of(save(tmp_path / "a.txt", each("{label}\t{text}", books))) == books


def test_each_reading_can_be_turned_off(tmp_path):
    as_it_stands = {"format": "text", "columns": "all", "markup": "keep", "unwrap": False}
    for name, content in SAME_TEXT.items():
        assert (
            as_text(read(save(tmp_path / name, content), **as_it_stands).texts).strip()
            == content.strip()
        )
    assert texts_of(save(tmp_path / "a", "<x>a</x> <unk>"), markup="strip") == ["a <unk>"]


def test_a_page_gives_what_a_browser_shows(tmp_path):
    page = """<html><title>题</title><body><ul><li>一<li>二</ul><table><tr><td>甲<td>乙</table>
    <p>中文在
    这里 and in
    English<span hidden>隐</span><p style="DISPLAY: none">藏<p><ruby>汉<rt>han</rt></ruby>字
    <pre>a\nb</pre>&lt;b&gt;x&lt;/b&gt;"""
    shown = "一\n二\n甲\n乙\n中文在这里 and in English\n汉字\na\nb\n<b>x</b>"
    assert read(save(tmp_path / "saved", page)).texts == [shown]
    assert read(save(tmp_path / "a.jsonl", as_json_lines([page]))).texts == [shown]


@pytest.mark.parametrize(
    "start", ['<div class="a">\n', '<?xml version="1.0"?><html><script src="a"/>']
)
def test_fragments_and_xhtml(tmp_path, start):
    page = start + '<script>\nvar a;\n</script>\n<p>第一\n段<a\n href="x">。</a></p>'
    assert read(save(tmp_path / "a.txt", page)).texts == ["第一段。"]


def test_a_short_row_of_a_table_is_not_its_header(tmp_path):
    file = save(
        tmp_path / "a.csv", "ham,Go until the end of the road\nspam,Free entry\nham,Ok\nham,See you"
    )
    assert read(file).lines == [1, 2, 3, 4]


@pytest.mark.parametrize("tags", ["<div>", "<div></x>", "<table><td>", "<ul><li>"])
def test_deep_nesting_is_refused(tmp_path, tags):
    with pytest.raises(NnlmError, match="over 5,000 deep"):
        read(save(tmp_path / "a.html", tags * 200_000))
    assert texts_of(save(tmp_path / "b.html", "<p>a<br>" * 6000)) == [" ".join("a" * 6000)]


def test_scrolling_captions_give_each_line_once(tmp_path):
    cues = [
        " \nwe<00:00:01.000><c> begin</c><00:00:02.000><c> here</c>",
        "we begin here\n ",
        "we begin here\nin<00:00:03.000><c> 1999</c>",
        "in 1999\n2000",
    ]
    text = "WEBVTT\n\n" + each("00:00:{s}.000 --> 00:00:{s}.900\n{text}\n", cues)
    assert texts_of(save(tmp_path / "a.vtt", text)) == ["we begin here", "in 1999", "2000"]


def test_a_dump_loses_no_text_and_names_unknown_elements(tmp_path):
    dump = '<doc title="A &amp; B">\n正文\n</doc>\n块外\n'
    dump += "<doc>\n<title>题</title><content>一\ue40c二</content>\n</doc>\n"
    dump += "<doc>\n<ask>问</ask>\n</doc>"
    file = save(tmp_path / "a", dump)
    assert read(file) == (
        ["A & B\n正文", "\n块外", "题\n一\n二"],
        [1, 1, 5],
        [(8, "missing field")],
    )
    assert read(file, fields=["ask"]).texts[-1] == "问"


def test_conll_words_and_their_lines(tmp_path):
    rows = ["# text = du pain", "1-2\tdu", "1\tde", "2\tle", "2.1\tx", "3\t#", "", "1\tOui"]
    text = as_text(row + "\t_" * 8 * ("\t" in row) for row in rows)
    assert read(save(tmp_path / "a", text)) == (["de le #", "Oui"], [1, 8], [])
    text = "EU NNP B-ORG\nrejects VBZ O\n# # O\n\nPeter NNP B-PER\nleft VBD O\n"
    assert texts_of(save(tmp_path / "b", text)) == ["EU rejects #", "Peter left"]


def write_stream(table, file):
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, 2)


def write_json(table, file):
    save(file, as_text(map(json.dumps, table.to_pylist())))


@pytest.mark.parametrize("field", ["lines", "chat", "chat.content"])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", pq.write_table),
        ("a.arrow", write_stream),
        ("a.feather", pyarrow.feather.write_feather),
        ("a.jsonl", write_json),
    ],
)
def test_lists_of_strings_and_of_messages(tmp_path, name, write, field):
    lists = [["一", "二"], [], ["三"], None, ["四", "五"]]
    chats = [lines and [{"role": "user", "content": line} for line in lines] for lines in lists]
    write(pa.table({"n": [{"a": 1, "b": 2}] * 5, "lines": lists, "chat": chats}), tmp_path / name)
    texts, lines, rejects = read(tmp_path / name, fields=[field])
    assert (texts, lines) == (["一\n二", "", "三", "四\n五"], [1, 2, 3, 5])
    assert [line for line, _ in rejects] == [4]


def workbook(file, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file


def test_workbooks(tmp_path):
    first = [["导出"], [], [None, "id", "Text"], [None, 1, "一\n二"], [None, 2, 302]]
    file = workbook(tmp_path / "a.xlsx", notes=[["由某人整理。"]], a=first, b=[["text"], ["三"]])
    assert read(file) == (["一\n二", "302", "三"], [4, 5, 7], [])
    file = workbook(tmp_path / "b.xlsx", a=[[None, n % 2, line] for n, line in enumerate(LINES)])
    assert texts_of(file) == texts_of(file, fields=[3]) == LINES
    with pytest.raises(UnreadableFile, match="the fields are 'id', 'review'"):
        read(workbook(tmp_path / "c.xlsx", a=[["id", "review"], [1, "很好"]]))


def test_a_sheet_that_spans_billions_of_cells_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "far"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(NnlmError, match="spans over"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("file", sorted(CASES.glob("*/*.*")), ids=lambda file: file.name)
def test_arbitrary_damage_gives_valid_text_or_a_refusal(tmp_path, file):
    draw = random.Random(file.name)
    for _ in range(300 if file.suffix in (".zip", ".xlsx", ".arrow") else 30):
        data = bytearray(file.read_bytes())
        for _ in range(draw.choice([1, 2, 10])):
            data[draw.randrange(len(data))] = draw.choice([draw.randrange(256), *b'\n\t "<\xff'])
        with suppress(NnlmError, UnreadableFile, NotText, EOFError):
            texts, lines, _ = read(save(tmp_path / file.name, bytes(data)))
            assert len(texts) == len(lines)
