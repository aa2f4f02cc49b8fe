"""The distinctive layers, against values worked out by hand."""

import math

import pytest
import torch
from torch import nn, tensor
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pairwright import Pair
from pairwright.networks.architectures import bertgat, bimpm, ditm, drcn, re2
from pairwright.networks.architectures.arc1 import pool_by_twos
from pairwright.networks.architectures.bert_mvlstm import Highway
from pairwright.networks.architectures.matchpyramid import dynamic_pool
from pairwright.networks.layers import BiLstm, Convolution, TensorInteraction, align, final_states
from pairwright.networks.vocabulary import EncodedPairs, Vocabulary

LOG_3 = math.log(3)  # Its sigmoid is 3/4, and its tanh 4/5.


def mask(*flags):
    return tensor([flags]).bool()


def states(*positions):
    return tensor([positions]).float()


def setting(module, **weights):
    """Weights that are not named are 0."""
    with torch.no_grad():
        for name, weight in module.named_parameters():
            weight.copy_(torch.as_tensor(weights.pop(name.replace(".", "_"), 0.0)))
    assert not weights
    return module


def flat(values):
    return pytest.approx(values.flatten().tolist(), abs=1e-5)


def test_co_attention_weights_the_other_text_and_skips_padding():
    a, b = states([1]), states([4], [8], [99])
    for_a, for_b = align(states([0, LOG_3, 50]), a, b, mask(1), mask(1, 1, 0))
    assert flat(for_a) == [4 / 4 + 8 * 3 / 4] and flat(for_b[:, :2]) == [1, 1]


def test_a_convolution_sees_zeros_past_the_end():
    layer = setting(Convolution(1, 1, 3), filters_weight=[[1, 10, 100]])
    assert flat(layer(states([1], [2], [7]), mask(1, 1, 0))[:, :2]) == [210, 21]


def test_the_bilstm_equals_torchs_over_packed_sequences():
    torch.manual_seed(0)
    ours, theirs = BiLstm(3, 2), nn.LSTM(3, 2, batch_first=True, bidirectional=True)
    backwards = {f"{name}_reverse": weight for name, weight in ours.backwards.state_dict().items()}
    theirs.load_state_dict(ours.forwards.state_dict() | backwards)
    inputs, real = torch.randn(2, 4, 3), tensor([[1, 1, 1, 1], [1, 1, 0, 0]]).bool()
    packed, (last, _) = theirs(pack_padded_sequence(inputs, [4, 2], batch_first=True))
    found = ours(inputs, real)
    assert torch.allclose(found[real], pad_packed_sequence(packed, batch_first=True)[0][real], atol=1e-6)
    assert torch.allclose(final_states(found, real), torch.cat(list(last), dim=1), atol=1e-6)


def test_the_tensor_layer_keeps_the_k_strongest_of_each_slice():
    slices = [[[1, 0], [0, 1]], [[0, 1], [0, 0]]]
    linear = {
        "linear_a_weight": [[0, 0], [1, 0]],
        "linear_b_weight": [[0, 0], [0, 1]],
        "linear_a_bias": [0, -9],
    }
    layer = setting(TensorInteraction(2, 2, k=3), tensor=tensor(slices) * 2**0.5, **linear)
    found = layer(states([1, 2]), states([3, 4], [1, 0], [9, 9]), mask(1), mask(1, 1, 0))
    assert flat(found) == [3 + 8, 1, 0, 4 + 1 + 4 - 9, 0, 0]


def test_pooling_by_twos_keeps_an_odd_end():
    pooled, real = pool_by_twos(states([1], [5], [2], [9], [9]), mask(1, 1, 1, 0, 0))
    assert flat(pooled) == [5, 2, 0] and real.tolist() == [[True, True, False]]


def test_dynamic_pooling_divides_the_real_part_alone():
    image = tensor([[[[1.0, 2, 3, 4, 99], [8, 7, 6, 5, 99], [99, 99, 99, 99, 99]]]])
    assert flat(dynamic_pool(image, mask(1, 1, 0), mask(1, 1, 1, 1, 0), 2)) == [2, 4, 8, 6]


def test_a_perspective_weights_the_features_of_a_cosine():
    found = bimpm.perspective_cosines(states([1, 1]), states([1, -1]), tensor([[1.0, 1], [2, 1], [0, 1]]))
    assert flat(found) == [0, (4 - 1) / 5, -1]


def test_the_four_ways_of_matching():
    layer, other = setting(bimpm.Matching(2, 1), weights=1.0), states([3, 4], [4, 3], [1, 0])
    found = layer(states([1, 0]), other, tensor([[0.0, 2]]), mask(1, 1, 0))
    attended = [0.6 * 3 + 0.8 * 4, 0.6 * 4 + 0.8 * 3]
    assert flat(found) == [0, 0.8, attended[0] / math.hypot(*attended), 0.8]


def test_a_dense_layer_keeps_its_input_and_adds_what_it_aligned_with():
    x, y = drcn.DenseLayer(1, 2)(states([5]), states([7]), mask(1), mask(1))
    assert (x[0, 0, 0], y[0, 0, 0]) == (5, 7)
    assert torch.equal(x[..., 5:], y[..., 1:5]) and torch.equal(y[..., 5:], x[..., 1:5])


def test_the_bottleneck_is_charged_for_what_it_loses_of_real_positions():
    layer = setting(drcn.Bottleneck(2, 1), encoder_weight=[[1, 0]], decoder_weight=[[1], [0]])
    assert flat(layer.narrow(states([3, 4], [9, 9]), mask(1, 0))[:, 0]) == [3]
    assert [error.item() for error in layer.errors] == [4**2 / 2]


def test_an_augmented_residual_adds_the_last_two_blocks():
    outputs = [states([1]), states([2]), states([4])]
    found = [re2.augmented_residual(states([9]), outputs[:count]) for count in (0, 1, 3)]
    assert list(map(flat, found)) == [[9], [9, 1], [9, 6 / 2**0.5]]


def test_fusion_sets_a_state_beside_the_aligned_their_difference_and_their_product():
    picks = {f"views_{view}_0_weight": [[0, 1]] for view in range(3)}
    layer = setting(re2.Fusion(1, 1, 0), **picks, joint_1_0_weight=[[1, 10, 100]])
    assert flat(layer(states([30]), states([10]))) == [10 + 10 * 20 + 100 * 300]  # GELU passes large values.


def test_two_gates_weigh_the_state_and_its_fusion():
    weights = [[0, 0, LOG_3 / 6], [0, 0, 0], [0, LOG_3 / 3, 0]]
    layer = setting(ditm.GatedFusion(1), linear_weight=weights)
    assert flat(layer(states([2]), states([3]))) == [2 / 2 + 3 / 4 * 4 / 5]


def test_exact_matches_are_of_tokens_and_not_of_their_vectors():
    pairs = [Pair("Red sofa zq", "zq bed red"), Pair("one", "two")]
    a, b = EncodedPairs(pairs, Vocabulary(unit="word"), 8, torch.device("cpu")).batch([0, 1])
    assert flat(a.also_in(b)) == [1, 0, 1, 0, 0, 0]


def test_a_highway_gate_mixes_the_transformed_and_the_carried():
    layer = setting(Highway(1), transform_weight=5.0, gate_bias=LOG_3)
    assert flat(layer(tensor([[2.0], [-4.0]]))) == [3 / 4 * 10 + 2 / 4, -4 / 4]


def test_graph_attention_multiplies_the_edge_by_its_own_affinity():
    layer = setting(bertgat.GraphAttention(1), projection_weight=1.0, ends_weight=[[0], [LOG_3]])
    edges = states([0.6, 0.2, 0.2], [0, 1, 0], [1, 0, 0])
    found = layer(states([1], [2], [9]), edges, mask(1, 1, 0))
    assert flat(found[:, :2]) == [(0.6 * 3 * 1 + 0.2 * 9 * 2) / (0.6 * 3 + 0.2 * 9), 2]


def test_layer_weights_mix_the_graphs_of_the_tapped_layers():
    graphs = {f"graphs_{number}_projection_weight": 1.0 for number in range(4)}
    head = setting(bertgat.GatHead(1, 12, 1), **graphs, layer_weights=[0, 0, 0, LOG_3], from_bert_weight=1.0)
    found = head.eval()([states([layer]) for layer in range(13)], [torch.ones(1, 2, 1, 1)] * 12, mask(1))
    assert flat(found) == [12, 0, (1 + 5 + 9 + 3 * 12) / 6]
    assert bertgat.tapped_layers(6) == [1, 2, 4, 6]


def test_the_contrast_pulls_the_swapped_pair_and_pushes_the_mixed_one():
    even, skewed = tensor([[0.0, 0]]), tensor([[0, LOG_3]])
    assert flat(bertgat.symmetric_kl(even, skewed)) == [(math.log(2) + math.log(1.5)) / 4 / 2]
    own, opposite, apart = tensor([[-10.0, 10]]), tensor([[10.0, -10]]), 2 * math.tanh(1)
    assert flat(bertgat.contrastive_loss(own, own, opposite)) == [0]
    assert flat(bertgat.contrastive_loss(own, opposite, own)) == [apart + 1]
    assert flat(bertgat.contrastive_loss(own, opposite, own[:0])) == [apart]


def test_a_mixed_pair_takes_one_text_from_a_pair_of_another_label():
    torch.manual_seed(0)
    pairs = [Pair("a", "b", 1.0), Pair("c", "d", 0.0), Pair("e", "f", 1.0)]
    seen = {(mixed := bertgat.mixed_pairs(pairs)[0]).text_a + mixed.text_b for _ in range(40)}
    assert seen == {"ac", "ad", "cb", "db"}
    assert bertgat.mixed_pairs(pairs[::2]) == []
