"""Imported tokenizers against transformers', and against SentencePiece where that knows better."""

import json
import random
import shutil
import subprocess
import unicodedata
from pathlib import Path

import pytest
import sentencepiece
import small_tokenizers
import tokenizers
import torch
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer
from transformers.models.bart.modeling_bart import shift_tokens_right as bart_inputs
from transformers.models.mbart.modeling_mbart import shift_tokens_right as mbart_inputs

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

REAL = {
    "google-bert/bert-base-german-cased": "encoder",
    "FacebookAI/roberta-base": "encoder",
    "FacebookAI/xlm-roberta-base": "encoder",
    "distilbert/distilgpt2": "decoder",
    "facebook/bart-base": "decoder",
    "google-t5/t5-small": "decoder",
    "google/flan-t5-small": "encoder",
}
TOKENIZER_FILES = ["config.json", "*token*.json", "vocab.*", "merges.txt", "s*.model"]
BOTH_ROLES = ["bart", "mbart", "mbart50", "marian", "t5"]
ROLES = {"gpt2": ["decoder"]} | {family: ["encoder", "decoder"] for family in BOTH_ROLES}
AWKWARD = [
    *["", " ", "   ", " leading", "trailing ", "two  spaces   three", "a\tb\nc\r\nd", "\t a \t "],
    *["no\u00a0break", "thin\u2009space\u3000wide", "line\u2028break\u0085next", "a ▁b▁▁c"],
    *["\u200bzero\u200dwidth\ufeff", "soft\u00adhyphen", "\x00nul\x01\x1b[0m\x7f", "\ufffd"],
    *["Größe ÄÖÜ ẞ İstanbul ΣΊΣΥΦΟΣ", "Ştiinţă și țară", "ﬁne ½ ① ＡＢＣ ™ …", "\u0301 alone"],
    *["我们明天去北京，好吗？", "ｶﾞｷﾞ 東京タワー", "Привет, мир!", "مرحبا بالعالم", "สวัสดีครับ"],
    *["😀 👨‍👩‍👧 🇩🇪 ❤️x", "it 's n't , really . I 'm ' sure ' !", "„Ja“, sagte er (leise).", "##er"],
    *["https://a.example/x?y=1&z=_2", "x" * 150, "Donaudampfschifffahrtsgesellschaft", "ßß äöx"],
    *[unicodedata.normalize("NFD", line) for line in ["Grüße, perché", "Tiếng Việt", "한국어"]],
]
# Two ways to cut these have the same score, so rounding can decide between them.
TIES = [f"{start}{sign * count}" for start in (7, 25, "a") for sign in "0.-a" for count in range(9)]
SPELLED = ["</s>", "<s>", "<pad>", "<mask>", "[SEP]", "[MASK]", "<extra_id_0>", "<|endoftext|>"]
SPELLED += ["de_DE", "<unk>", "[UNK]", "<s>NOTUSED"]


def sample_lines():
    texts = [path.read_text("utf-8") for path in sorted(small_tokenizers.SAMPLE.glob("test.it-*"))]
    return random.Random(1).sample("".join(texts).splitlines(), 200)


LINES = sample_lines() + AWKWARD


@pytest.fixture(scope="module")
def imported(programs):
    def run(folder, role, lines):
        command = [programs["tokenize"], folder, role, "de-AT"]
        return json.loads(subprocess.check_output(command, input=json.dumps(lines), text=True))

    return run


@pytest.fixture(scope="module")
def check(imported):
    def run(folder, role, lines=LINES, theirs=None):
        """Compares ids, the tokens around them and decoded text. Returns what was imported."""
        theirs = theirs or AutoTokenizer.from_pretrained(folder, src_lang="de_DE", tgt_lang="de_DE")
        spelled = [f"{token} a{token}{token}b" for token in SPELLED]
        found = imported(folder, role, lines + spelled)
        special, ids = found["vocabulary"]["special"], found["ids"][: len(lines)]
        text = {"text" if role == "encoder" else "text_target": lines}
        assert ids == theirs(**text, add_special_tokens=False).input_ids
        check_frame(read(folder / "config.json"), role, theirs, special, ids[0], lines[0])

        decoded = theirs.batch_decode(ids, skip_special_tokens=True)
        texts = found["texts"][: len(lines)]
        if found["vocabulary"]["kind"] == "wordpiece":
            texts, decoded = ([t.replace(" ", "") for t in side] for side in (texts, decoded))
        if not getattr(theirs, "separate_vocabs", False):
            assert texts == decoded
        elif role == "decoder":
            # `decode` would take the source's special ids for the target's.
            known = [[id for id in line if id != special["unknown"]] for line in ids]
            pieces = [[theirs.decoder[id] for id in line] for line in known]
            assert texts == [theirs.spm_target.decode_pieces(line).strip() for line in pieces]

        reserved = {special.get(name) for name in ["end", "opening", "closing", "pad"]}
        reserved = (reserved | set(theirs.all_special_ids)) - {special.get("unknown")}
        assert not reserved & {id for line in found["ids"][len(lines) :] for id in line}
        return found

    return run


def check_frame(config, role, theirs, special, ids, line):
    def token(name):
        return [special[name]] if name in special else []

    framed = [*token("opening"), *ids, special["end"], *token("closing")]
    if role == "encoder":
        assert framed == theirs(line).input_ids
    elif config["model_type"] == "gpt2":
        around = [theirs.bos_token_id, theirs.eos_token_id]
        around = theirs("").input_ids if None in around else around
        assert [special["start"], *framed] == [around[0], *ids, around[-1]]
    else:
        labels = torch.tensor([theirs(text_target=line).input_ids])
        if config["model_type"] == "mbart":
            inputs = mbart_inputs(labels, theirs.pad_token_id)
        else:
            inputs = bart_inputs(labels, theirs.pad_token_id, config["decoder_start_token_id"])
        # mBART-25 is also taught to write its language after the end, which nothing reads.
        assert framed == labels[0, : len(framed)].tolist()
        assert [special["start"], *framed[:-1]] == inputs[0, : len(framed)].tolist()
    if not getattr(theirs, "separate_vocabs", False):
        named = [theirs.pad_token_id, theirs.mask_token_id, theirs.unk_token_id]
        assert [special.get(name) for name in ["pad", "mask", "unknown"]] == [
            None if id == special["end"] else id for id in named
        ]


def read(path):
    return json.loads(path.read_text("utf-8"))


def edit(path, **changes):
    path.write_text(json.dumps((read(path) if path.exists() else {}) | changes))


def configure(folder, family):
    start = {"bart": 2, "t5": 0}.get(family)
    if family == "marian":
        start = read(folder / "vocab.json")["<pad>"]
    edit(folder / "config.json", model_type=family.removesuffix("50"), decoder_start_token_id=start)


@pytest.fixture
def small(tmp_path):
    def write(tokenizer, family=None):
        small_tokenizers.write(tokenizer, tmp_path)
        configure(tmp_path, family or tokenizer)
        return tmp_path

    return write


@pytest.mark.parametrize("name", REAL)
def test_real_tokenizers_with_and_without_tokenizer_json(check, name, tmp_path):
    snapshot = Path(snapshot_download(name, allow_patterns=TOKENIZER_FILES))
    for path in (path for pattern in TOKENIZER_FILES for path in snapshot.glob(pattern)):
        shutil.copyfile(path, tmp_path / path.name)
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    found = check(tmp_path, REAL[name], LINES + TIES, theirs)
    assert found["vocabulary"]["size"] == len(theirs)
    (tmp_path / "tokenizer.json").unlink()
    assert check(tmp_path, REAL[name], LINES + TIES, theirs)["vocabulary"]["size"] == len(theirs)


@pytest.mark.parametrize("family", small_tokenizers.BUILDERS)
def test_small_tokenizers_with_and_without_tokenizer_json(check, imported, small, family):
    folder = small(family)
    for _ in range(2):
        for role in ROLES.get(family, ["encoder"]):
            found = check(folder, role)
            alone = tokenizers.Tokenizer.from_str(found["tokenizer"])
            encoded = alone.encode_batch(LINES, add_special_tokens=False)
            assert [line.ids for line in encoded] == found["ids"][: len(LINES)]
            assert alone.get_vocab_size() == found["vocabulary"]["size"]
            assert imported(folder, role, [])["tokenizer"] == found["tokenizer"]
        (folder / "tokenizer.json").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("bert", {"do_lower_case": True}),
        ("bert", {"do_lower_case": True, "strip_accents": False, "tokenize_chinese_chars": False}),
        ("bert", {"tokenizer_class": "DistilBertTokenizerFast", "strip_accents": True}),
        ("roberta", {"add_prefix_space": True}),
        ("xlm-roberta", {"add_prefix_space": False, "clean_up_tokenization_spaces": True}),
        ("xlm-roberta", {"tokenizer_class": "BarthezTokenizer"}),
        ("bert", {"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": True}),
        ("roberta", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("t5", {"tokenizer_class": "TokenizersBackend"}),
    ],
)
def test_options_override_tokenizer_json(check, small, family, options):
    folder = small(family)
    edit(folder / "tokenizer_config.json", **options)
    check(folder, "encoder")


@pytest.mark.parametrize(
    ("tokenizer", "family", "role"),
    [("xlm-roberta", "bert", "encoder"), ("bert", "gpt2", "decoder"), ("t5", "gpt2", "decoder")],
)
def test_the_tokenizers_class_outranks_the_family(check, small, tokenizer, family, role):
    check(small(tokenizer, family), role)


def test_truncation_and_padding_are_left_out(check, small):
    folder = small("bert")
    file = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    file.enable_truncation(4)
    file.enable_padding(length=64)
    file.save(str(folder / "tokenizer.json"))
    written = json.loads(check(folder, "encoder")["tokenizer"])
    assert (written["truncation"], written["padding"]) == (None, None)


@pytest.mark.parametrize("family", ["bert", "roberta", "t5"])
@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json", "added_tokens.json"])
def test_added_tokens(check, small, family, file):
    folder = small(family)
    theirs = AutoTokenizer.from_pretrained(folder)
    ids = {"Zugspitze": len(theirs), "e-Auto": len(theirs) + 1, "<neu>": len(theirs) + 2}
    if file == "tokenizer.json":
        theirs.add_tokens(["Zugspitze", "e-Auto"])
        theirs.add_special_tokens({"mask_token": "<neu>"})
        theirs.save_pretrained(folder)
    elif file == "tokenizer_config.json":
        added = {id: {"content": token, "lstrip": True} for token, id in ids.items()}
        edit(folder / file, added_tokens_decoder=added, mask_token="<neu>")
    else:
        (folder / "tokenizer.json").unlink()
        edit(folder / file, **ids)
        edit(folder / "special_tokens_map.json", mask_token={"content": "<neu>"})
    found = check(folder, "encoder", ["Die Zugspitze, ein e-Auto und Zugspitzen", *AWKWARD])
    assert ids["e-Auto"] in found["ids"][0]
    assert found["vocabulary"]["special"]["mask"] == ids["<neu>"]


@pytest.mark.parametrize(("family", "file"), [("bert", "vocab.txt"), ("roberta", "merges.txt")])
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(imported, small, family, file):
    folder = small(family)
    (folder / "tokenizer.json").unlink()
    clean = imported(folder, "encoder", [])
    text = (folder / file).read_text("utf-8")
    (folder / file).write_text(text, "utf-8-sig", newline="\r\n")
    assert imported(folder, "encoder", []) == clean


def test_a_repeated_line_in_vocab_txt_leaves_the_other_ids(check, small):
    folder = small("bert")
    (folder / "tokenizer.json").unlink()
    lines = (folder / "vocab.txt").read_text("utf-8").splitlines()
    (folder / "vocab.txt").write_text("\n".join([*lines, "die", "Zugspitze"]), "utf-8")
    found = check(folder, "encoder", ["die Zugspitze", *LINES])
    assert found["vocabulary"]["size"] == len(lines) + 2


def test_word_piece_text_has_the_usual_spacing(imported):
    folder = snapshot_download("google-bert/bert-base-german-cased", allow_patterns=TOKENIZER_FILES)
    line = 'Sie rief "Hallo" (um 3.15 Uhr) ins E-Werk, oder?'
    assert imported(folder, "encoder", [line])["texts"] == [line]


def test_text_that_spells_a_special_token_comes_back(imported, small):
    lines = ["a </s> b<s><s>", "<unk> <mask>-<pad>", "de_DE und en_XX"]
    folder = small("mbart50")
    model = small_tokenizers.sentencepiece_model("de", "en", required_chars="DEX")
    (folder / "sentencepiece.bpe.model").write_bytes(model)
    (folder / "tokenizer.json").unlink()
    assert imported(folder, "encoder", lines)["texts"] == lines


@pytest.mark.parametrize(
    "options",
    [
        {"separate": True},
        {"model_type": "bpe"},
        {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
        {"separate": True, "user_defined_symbols": ("Hau", "<b>")},
    ],
    ids=str,
)
@pytest.mark.parametrize("role", ["encoder", "decoder"])
def test_marian_variants(check, tmp_path, options, role):
    small_tokenizers.marian(tmp_path, **options).save_pretrained(tmp_path)
    configure(tmp_path, "marian")
    check(tmp_path, role, [line for line in [*LINES, "ein <b>Haus"] if "\n" not in line])


def test_marian_takes_a_language_prefix_and_runs_of_foreign_letters(check, small):
    folder = small("marian")
    size = len(read(folder / "vocab.json"))
    edit(folder / "vocab.json", **{"ж": size, "ы": size + 1, "жы": size + 2, "▁ж": size + 3})
    found = check(folder, "encoder", [">>deu<< The house", ">>ita<<A cat", "ж жы ыж aжыb жыж"])
    assert found["ids"][0][0] == read(folder / "vocab.json")[">>deu<<"]


@pytest.mark.parametrize("byte_fallback", [False, True])
@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_a_sentencepiece_model_cuts_text_as_it_was_trained_to(
    imported, tmp_path, model_type, byte_fallback
):
    """transformers reads every T5's model as a unigram one without byte fallback."""
    model = small_tokenizers.sentencepiece_model(
        "de",
        vocab_size=600,
        model_type=model_type,
        byte_fallback=byte_fallback,
        user_defined_symbols=("<b>", "§§"),
        **small_tokenizers.T5_IDS,
    )
    (tmp_path / "spiece.model").write_bytes(model)
    configure(tmp_path, "t5")
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model)
    lines = [*sample_lines(), "ein <b>Haus§§ 我们 😀", "  Grüße   <b> "]
    found = imported(tmp_path, "encoder", lines)
    assert found["ids"] == theirs.encode(lines)
    known = [[id for id in ids if id != theirs.unk_id()] for ids in found["ids"]]
    assert [text.strip() for text in found["texts"]] == [t.strip() for t in theirs.decode(known)]
