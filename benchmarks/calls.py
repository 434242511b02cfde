"""A call of each public function and class of `gibbslab.core`, on inputs k times a typical size.

A function is bound to its arguments. A class is constructed, and then runs its main method.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gibbslab import core

from . import inputs

Calls = dict[str, Callable[[], object]]


def _bind_calls(**arguments_by_name: tuple[Any, ...]) -> Calls:
    return {name: partial(getattr(core, name), *args) for name, args in arguments_by_name.items()}


def create_weights_calls(k: int) -> Calls:
    scores = np.random.default_rng(0).normal(size=(200, 200 * k))
    p, energies = core.gibbs_weights(scores, 2), scores[0]
    rules = {f"gibbs_weights, {r}": partial(core.gibbs_weights, scores, 2, r) for r in core.RULES}
    return rules | _bind_calls(
        log_sum_exp=(scores, 2),
        entropy=(p,),
        keys_needed=(p,),
        rule_entropy=(p, "entmax15"),
        kl_divergence=(p, p[0]),
        trial_free_energy=(p, energies, 2),
        level_equilibrium=(energies, 2),
    )


def create_lattice_calls(k: int) -> Calls:
    size, box_size = 2 * round(100 * k**0.5), 2 * round(7 * k**0.5)
    create_gas = partial(core.LatticeGas, size, 0.53, -2.01)
    temperatures, mus = np.linspace(0.3, 0.9, 10 * k), np.linspace(-2.4, -1.6, 10)
    series, grid = np.random.default_rng(0).normal(size=10_000 * k), np.linspace(0.9, 1, 1000 * k)
    return {
        **{
            f"LatticeGas, {d}": lambda d=d: create_gas(dynamics=d).sweep(100) for d in core.DYNAMICS
        },
        "MeanFieldGas": lambda: core.MeanFieldGas().density(temperatures[:, None], mus),
    } | _bind_calls(
        hysteresis_loop=(create_gas(), -2.3, -1.7),
        quench=(create_gas(), -1.9),
        pair_correlation=(create_gas().occupancy,),
        scan_phase_diagram=(temperatures, mus, 50),
        scan_criticality=([box_size // 2, box_size], temperatures[::k], 1000),
        sample_distribution=(box_size, 0.53, -2),
        run_scan_phase_diagram=(temperatures, mus, 16, 20),
        run_scan_criticality=([box_size], temperatures[::k], 100),
        run_sample_distribution=(4, 0.53, -2),
        map_to_ising=(0.53, -2),
        exact_distribution=(size, 0.53, -2, 1, "all-to-all"),
        mean_field_distribution=(size, 0.53, -2),
        exact_curves=(temperatures[::k], size),
        coexisting_densities=(grid / 2,),
        droplet_cost=(grid, 0.4, -1.9),
        lennard_jones=(grid,),
        autocorrelation_time=(series,),
        standard_error=(series,),
        critical_temperature=(),
        coexistence_mu=(),
        line_tension=(0.4,),
        critical_droplet_radius=(0.4, -1.9),
    )


def create_hopfield_calls(k: int) -> Calls:
    rng = np.random.default_rng(0)
    patterns, plane_patterns = rng.choice([-1, 1], (100 * k, 5000)), rng.normal(size=(25 * k, 2))
    cue = np.where(rng.random(5000) < 0.1, -patterns[3], patterns[3])
    modern_network, plane_network = (
        core.ModernHopfield(patterns, 12),
        core.ModernHopfield(plane_patterns, 5, False),
    )
    return {
        "ClassicalHopfield, hebb": lambda: core.ClassicalHopfield(patterns).recall(cue),
        "ClassicalHopfield, pseudoinverse": lambda: core.ClassicalHopfield(
            patterns, "pseudoinverse"
        ).recall(cue),
        "IdealDenoiser": lambda: core.IdealDenoiser(patterns).sample_path(np.geomspace(1e3, 1, 99)),
        "DenseHopfield": lambda: core.DenseHopfield(patterns).recall(cue),
        "ModernHopfield": lambda: core.ModernHopfield(patterns, 12).recall(cue),
    } | _bind_calls(
        spin_outcome=(patterns, cue),
        modern_outcome=(modern_network, modern_network.recall(cue).weights),
        unit_directions=(patterns,),
        median_spins=(rng.random(patterns.shape),),
        read_image=(inputs.make_photo(1_200_000 * k),),
        hebb_overlaps=(5000, 60 * k),
        measure_capacity=(200 * k, 2),
        plane_fixed_points=(plane_patterns, np.geomspace(0.1, 100, 50)),
        plane_basins=(plane_network, rng.normal(size=(5000, 2)), plane_patterns[:5]),
        plane_of_query=(patterns[:, :64], cue[:64]),
        scan_loads=(200 * k, [0.05, 0.1, 0.15]),
        predict_load_limit=(0.01, 0.3),
        critical_state=(0.31,),
        retrieval_overlap=(0.07, 0.32),
        ground_state_load=(0.33,),
        hopfield_phase=(0.07, 0.34),
        glass_temperature=(0.07,),
        correlated_limit=(1024, 0.02),
        correlated_signal_and_noise=(1024, 60, 0.02),
        mixture_temperature=(),
        polynomial_capacity=(200, 3),
        exponential_capacity_rate=(),
    )


def create_attention_calls(k: int) -> Calls:
    encoder, decoder = map(core.Transformer.load, ("all-MiniLM-L6-v2", "distilgpt2"))
    text = inputs.make_text(256 * k // 10)
    run = encoder.run(text)
    return {
        "Transformer, load": partial(core.Transformer.load, "all-MiniLM-L6-v2"),
        "Transformer, run": partial(encoder.run, text),
        "Transformer, predict": partial(decoder.predict, text),
        "Concentration": partial(core.score_rows(run.scores(3, 1)).at_beta, 0.2),
        "scoring_roles": lambda: list(core.scoring_roles(run)),
        "AttentionHeads": partial(run.weights, 3),
        "AttentionScores": partial(core.heads_from_weights(run.attention[3]).weights, 0),
        "AttentionComparison": lambda: core.AttentionComparison(run, run).compute_changes(),
        "ablate_heads": lambda: core.ablate_heads(
            decoder, inputs.make_text(2 + 2 * k), core.LogitDifference(1, 2), progress=False
        ),
        "Words": lambda: core.Words.from_tokens(run.text, merge=True).pool_attention(
            run.attention[3]
        ),
    } | _bind_calls(
        heads_from_weights=(list(run.attention),),
        read_attention=(encoder, text),
        head_spread=(run.attention,),
        head_roles=(run,),
        score_relation=([core.LabelledQuery.from_heads(run, 2, 1)] * 10 * k,) * 2,
        role_targets=(run,),
        repeated_tokens=(decoder, 40 * k),
        probe_roles=(decoder,),
        induction_heads=(decoder,),
        matched_heads=([(3, 1), (3, 5), (4, 2)], 12),
        head_classes=(core.head_spread(run.attention),),
        iterate_head=(run.queries[3, 1, 5], run.keys[3, 1], run.values[3, 1], 0.2),
        random_head_scores=(100 * k,),
        freezing_beta=(100_000 * k,),
        needle_beta=(100_000 * k,),
        gaussian_lead=(100_000 * k,),
        freezing_limit=(np.linspace(0, 3, 100 * k),),
        random_softmax=(100_000 * k, np.linspace(0, 20, 300 * k)),  # more than its cache holds
        score_rows=(run.scores(3, 1),),
        matching_basis=(run.values[3, 1], run.keys[3, 1]),
        rebase_values=(run.values[3, 1], 2 * np.eye(32)),
    )


def create_sdm_calls(k: int) -> Calls:
    rng, n, d = np.random.default_rng(0), 200 * k, 85 * k
    bits = rng.integers(0, 2, (100 * k, 900), np.uint8)
    read, distances = core.StoredPatterns(bits, bits).make_exact_reader(400), np.arange(n)

    def write_and_read() -> None:
        memory = core.SparseDistributedMemory(900, 200_000, 405)
        for row in bits:
            memory.write(row, row)
        memory.read(bits[0])

    return {
        "SparseDistributedMemory": write_and_read,
        "HardLocations": lambda: core.HardLocations(900, 100_000 * k).compute_distances(bits[:1]),
        "StoredPatterns": lambda: core.StoredPatterns(bits, bits).make_softmax_reader(9)(bits[0]),
        "PictureAddresses": lambda: core.PictureAddresses(bits, 1000)(bits),
    } | _bind_calls(
        intersection_curve=(n, d),
        compute_log_intersection=(n, d),
        fit_beta=(n, d),
        compute_shell_counts=(n,),
        compute_ball_fractions=(n,),
        fit_beta_by_radius=(n,),
        find_radius_for_beta=(n, 9),
        best_radii=(n, 1e6, 5000),
        find_signal_to_noise_radius=(n, 1e6, 5000),
        estimate_new_distance=(n, d, 1e6, 5000),
        compute_distance_plane=(n, d),
        build_hypercube=(7, 3),
        hamming_to_cosine=(distances, n),
        critical_distance=(distances, distances**2 / d),
        mean_new_distance=(read, bits, bits, range(0, 450, 25), 4),
        read_repeatedly=(read, bits[0], 8),
        keeler_read=(bits, bits[0], 2000, 420),
    )


def create_regression_calls(k: int) -> Calls:
    x, y = core.noisy_points("chirp", 10_000 * k, 0.3)
    smoother, grid = core.KernelSmoother(x, y), np.linspace(0, 1, 500)
    vectors, table = (
        np.random.default_rng(0).normal(size=(200 * k, 32)),
        inputs.make_table(10_000 * k),
    )
    small_smoother, true_curve = core.KernelSmoother(x[::50], y[::50]), core.TRUE_CURVES["chirp"]
    return {"KernelSmoother": lambda: core.KernelSmoother(x, y).leave_one_out(0.01)} | _bind_calls(
        nadaraya_watson=(x, y, grid, 0.01),
        local_linear=(x, y, grid, 0.01),
        leave_one_out_error=(smoother, 0.01),
        best_bandwidth=(smoother,),
        search_bandwidth=(smoother,),
        bias_variance=(small_smoother, true_curve, 0.3, grid[::10], np.geomspace(0.003, 1, 20)),
        noisy_points=("chirp", len(x), 0.3),
        read_points=(table,),
        read_table=(table,),
        make_circle_keys=(x,),
        regression_and_attention=(vectors, vectors[:100], 2),
        mean_shift=(vectors, vectors[0], 3),
    )


def create_connections_calls(k: int) -> Calls:
    size = round(10 * k**0.5)
    keys, values = core.two_part_keys(round(200 * k**0.5), 64, noise=1)
    return {
        "GasNetwork": lambda: core.GasNetwork(size, -2).energy(np.eye(size)),
        "ModularAdder": lambda: core.ModularAdder(round(23 * k**0.5)).train(20),
    } | _bind_calls(
        pitchfork=(1.3,),
        compute_pitchfork_landscapes=(1.3, np.linspace(-1, 1, 200 * k)),
        enumerate_microstates=(1 - np.eye(10), np.zeros(10), 2),
        find_tanh_root=(1.3,),
        two_part_keys=(200 * k, 64),
        stretch_halves=(64, 2),
        expected_hebb_error=(200, 64),
        hebb_matrix=(keys, values),
        delta_matrix=(keys, values),
        recall_weights=(keys, keys, "delta"),
        recall_errors=(keys[:50], values[:50], "delta"),
        train_projections=(keys[:, :4], keys[:, 4]),
        sculpt_landscape=(core.make_circle_keys([0, 2, 4]), 10 * k),
    )


SUBJECTS = (
    create_weights_calls,
    create_lattice_calls,
    create_hopfield_calls,
    create_attention_calls,
    create_sdm_calls,
    create_regression_calls,
    create_connections_calls,
)
