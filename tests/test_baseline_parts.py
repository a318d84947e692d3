"""The places where a baseline could lose through a bug."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from cimnli.baselines.bert import Tokens
from cimnli.baselines.geneva.training import classes_present
from cimnli.baselines.retrieval.training import softmax_loss, triplet_loss
from cimnli.baselines.timgan.networks import Attention
from cimnli.baselines.timgan.training import true_mask
from cimnli.baselines.timgan.views import windows, zoomed


@given(st.integers(0, 39), st.integers(0, 29), st.integers(0, 99))
def test_a_window_holds_the_edit_and_cuts_features_and_pixels_alike(x, y, seed):
    torch.manual_seed(seed)
    change, features = torch.zeros(1, 1, 30, 40), torch.randn(1, 2, 30, 40)
    change[..., y, x] = 1
    cut = windows(change, (56, 48), anywhere=0)
    assert cut(change).shape == (1, 1, 12, 14) and cut(change).sum() == 1
    assert torch.equal(cut(F.interpolate(features, scale_factor=4))[..., ::4, ::4], cut(features))


def test_a_source_and_its_target_are_zoomed_alike_and_never_mirrored():
    torch.manual_seed(0)
    ramps = torch.linspace(0, 1, 40).expand(8, 3, 30, 40)
    sources, targets = zoomed(ramps, 1.1).chunk(2)
    assert torch.equal(sources, targets) and not torch.equal(sources[0], sources[1])
    spans = sources[:, 0, 0, -1] - sources[:, 0, 0, 0]
    assert ((spans > 0.9) & (spans <= 1)).all()


def test_the_true_mask_is_scaled_in_each_image():
    target = torch.tensor([[1.0, 2.0, 5.0], [0.0, -40.0, 10.0], [0.0, 0.0, 0.0]])[:, None, None]
    assert true_mask(torch.zeros_like(target), target)[:, 0, 0].tolist() == [[0, 0.25, 1], [0, 1, 0.25], [0, 0, 0]]


def test_timgans_head_is_scaled_dot_product_attention_without_the_padding():
    torch.manual_seed(0)
    head, sentence, features = Attention(6, 4, 8), 3 * torch.randn(3, 6), torch.randn(2, 4, 5, 5)
    query = head.query(torch.cat([sentence.mean(0), features[0].mean((1, 2))]))
    expected = F.scaled_dot_product_attention(query[None], head.key(sentence), head.value(sentence))[0]
    assert torch.allclose(head(Tokens.of([sentence, torch.randn(7, 6)]), features)[0], expected, atol=1e-5)


@given(st.integers(2, 8), st.integers(0, 99))
def test_no_anchor_draws_itself_or_its_partner_as_a_negative(count, seed):
    torch.manual_seed(seed)
    apart = 4 * torch.eye(count)
    assert triplet_loss(apart, apart) < 1e-9 and softmax_loss(apart, apart) < 1e-5
    assert triplet_loss(apart, apart.roll(1, 0)) > 0.5 and softmax_loss(apart, apart.roll(1, 0)) == pytest.approx(16)


def test_genevas_24_classes_are_those_of_the_scene(split):
    classes = classes_present(split, ["shape", "color"])
    for scene in split.scenes.values():
        kinds = {(thing.attributes["shape"], thing.attributes["color"]) for thing in scene.objects}
        assert classes[scene.id].shape == (24,) and classes[scene.id].sum() == len(kinds)
