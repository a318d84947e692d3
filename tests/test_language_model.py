"""`neurosim-llm`, against a scripted server and a tiny local model."""

import json
import string

import pytest
from conftest import DOMAIN, contents, families
from hypothesis import given
from hypothesis import strategies as st
from services import KEY, OpenAI, serving

import cimnli
from cimnli import CimnliError, Refusal
from cimnli.datasets.calls import Call
from cimnli.datasets.storage.benchmarks import open_benchmark
from cimnli.neurosim.language_model import LanguageModelParser, read_call, shipped_examples, written


class Chat(OpenAI):
    """Its script holds the model's words, or the name of one of OpenAI's errors."""

    @staticmethod
    def read(headers, body):
        return json.loads(body) | {"image": b""}

    @staticmethod
    def reply(outcome, image):
        if outcome in ("overloaded", "blocked", "bad key"):
            return OpenAI.reply(outcome, image)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": outcome}}
        return 200, {"id": "0", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}, {}


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv(Chat.variable, KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("CIMNLI_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    with serving(Chat) as started:
        yield started


@pytest.fixture
def ask(server, data):
    def evaluate(limit, **settings):
        options = {"llm": "openai:scripted", "base_url": server.address}
        metrics = "success,program_match,program_outcome"
        return cimnli.evaluate("neurosim-llm", data=data, options=options, limit=limit, metrics=metrics, **settings)

    return evaluate


def parse(reply):
    return LanguageModelParser(DOMAIN, [], lambda messages: reply)("Remove the cube.").usual


def test_a_good_model_is_scored_rightly_and_no_reply_is_paid_for_twice(server, ask, split):
    right = [Call.of(each.program) for each in split.instructions[:4]]
    roundabout = right[1].rewritten(lambda call: call.into("union", call) if call.function == "scene" else None)
    server.script = [
        "overloaded",
        f"```python\n{written(right[0])}\n```",
        written(roundabout),
        written(right[0]),
        "Sure!",
    ]
    run = ask(4)
    assert run.examples["program_match"].tolist() == [100, 0, 0, 0]
    assert run.examples["program_outcome"].tolist() == run.examples["success"].tolist() == [100, 100, 0, 0]
    assert run.examples["fault"].tolist()[3] == "refused" and "no program: 'Sure!'" in run.examples["reason"][3]
    assert server.requests[-1]["messages"][-1] == {"role": "user", "content": split.instructions[3].text}

    assert ask(4, out="elsewhere").value("program_outcome") == 50 and len(server.requests) == 5
    assert not any(KEY.encode() in content for content in contents(".").values())
    table = cimnli.tables("runs", "tables")["table19"].set_index("model")
    assert table.loc["neurosim-llm (scripted)", ["program_match", "program_outcome"]].tolist() == [25, 50]
    assert table.loc["gpt-4", ["origin", "program_match"]].tolist() == ["paper", 60.5]


def test_a_block_is_recorded_and_a_bad_key_stops_the_run(server, ask):
    server.script = ["blocked", "bad key"]
    assert ask(1).examples["fault"].tolist() == ["blocked"]
    with pytest.raises(CimnliError, match="Their words"):
        ask(2)


@given(family=families)
def test_a_program_survives_being_written(family):
    for instruction in family.instructions:
        assert parse(written(Call.of(instruction.program))) == [Call.of(instruction.program).program()]


def test_the_examples_cover_every_kind_of_program_and_are_not_the_benchmarks():
    benchmark = open_benchmark("cim-bench-1").instructions
    examples = shipped_examples()
    assert not {text for text, _ in examples} & {each.text for each in benchmark}
    assert {"add", "remove", "move", "if", "after", "rank"} <= {node.function for _, each in examples for node in each}
    for instruction in benchmark[:90]:
        assert read_call(written(Call.of(instruction.program))) == Call.of(instruction.program)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "open('made', 'w')",
        "remove(open('made', 'w').close())",
        "remove(filter_color(scene(), orange))",
        "remove(count(scene()))",
        "unique(scene())",
        "remove(scene()); remove(scene())",
        "remove(" * 500 + "scene()" + ")" * 500,
    ],
)
def test_a_reply_is_only_ever_data(reply, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refusal, match="language model's"):
        parse(reply)
    assert not list(tmp_path.iterdir())


@given(reply=st.text(string.printable + "\0é"))
def test_any_other_text_is_a_refusal(reply):
    with pytest.raises(Refusal):
        parse(reply)


def test_a_local_model_answers_the_same_with_its_examples_read_once(tmp_path, monkeypatch):
    import torch
    from tokenizers import Tokenizer, decoders, models
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    from cimnli.baselines import chat

    letters = Tokenizer(models.BPE({letter: k for k, letter in enumerate(string.printable)}, []))
    letters.decoder = decoders.Fuse()
    template = "{% for m in messages %}{{ m.content }}#{% endfor %}{% if add_generation_prompt %}={% endif %}"
    PreTrainedTokenizerFast(tokenizer_object=letters, chat_template=template).save_pretrained(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=100, initializer_range=1.0, **sizes))
    model.save_pretrained(tmp_path)
    monkeypatch.setattr(chat, "_MAX_NEW_TOKENS", 8)

    local = chat.LocalChat(str(tmp_path), "cpu")
    for text in ("one", "another"):
        tokens = torch.tensor([letters.encode(f"examples#{text}#=").ids])
        plain = model.generate(tokens, max_new_tokens=8, do_sample=False)[0, tokens.shape[1] :]
        assert local([{"role": "user", "content": each} for each in ("examples", text)]) == letters.decode(
            plain.tolist()
        )
    with pytest.raises(Refusal, match="language model's"):
        cimnli.edit(
            open_benchmark("cim-bench-1").image("cim-bench-1_000000"),
            "Go.",
            "neurosim-llm",
            options={"llm": str(tmp_path)},
        )
