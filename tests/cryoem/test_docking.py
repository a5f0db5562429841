"""Maps are made from known coordinates, so the right pose is known."""

import numpy as np
import pytest
from molecules import joined, relabelled, tumbled, villin, with_ligand
from scipy.spatial.transform import Rotation

from emenda.cryoem.docking import dock
from emenda.cryoem.domains import split
from emenda.cryoem.maps import read_reconstruction, write_map
from emenda.cryoem.neighbours import ownership
from emenda.cryoem.simulated import simulated_map
from emenda.errors import InputError
from emenda.structure.geometry.vectors import rmsd
from emenda.structure.model import Residue
from emenda.structure.reading import read_structure

VILLIN = villin().moved((villin().xyz - villin().xyz.mean(axis=0))[:, [1, 2, 0]])
RING = [(VILLIN.xyz + np.array([15, 0, 0])) @ turn for turn in Rotation.create_group("C3").as_matrix()]


@pytest.fixture
def map_of(tmp_path):
    def make(*parts, resolution=3.2):
        density = simulated_map(np.concatenate(parts), resolution, 0.12, np.random.default_rng(0))
        write_map(density, tmp_path / "map.mrc")
        return read_reconstruction(tmp_path / "map.mrc")

    return make


@pytest.fixture(scope="module")
def kinase(unpacked):
    folder = unpacked("cryoem/adenylate_kinase")
    opened, closed = (read_structure(folder / name) for name in ("4akeA_alg_fixed.pdb", "pdb1ake.pdb"))
    closed = closed.subset(closed.is_protein & (closed.chain_of[closed.residue_of] == 0))
    return opened.subset(opened.is_heavy), closed, read_reconstruction(folder / "1ake.mrc")


def error(xyz, truth):
    return np.sqrt(((xyz - truth) ** 2).sum(axis=1).mean())


@pytest.mark.parametrize("seed", range(2))
def test_any_pose_finds_one_of_the_copies_and_counts_them(map_of, seed):
    found = dock(tumbled(VILLIN, seed), map_of(*(xyz + 200 for xyz in RING)), 3.2)
    placement = found.placement
    assert min(error(found.assembly.xyz - 200, xyz) for xyz in RING) < 0.4
    assert (placement.is_clear, placement.is_where_given, placement.copies) == (True, False, 3)
    assert not len(placement.rivals.shifts)


def test_a_docked_start_stays_and_a_roughly_docked_one_keeps_its_copy(map_of):
    whole = map_of(*RING)
    assert np.array_equal(dock(VILLIN.moved(RING[1]), whole, 3.2).assembly.xyz, RING[1])
    rough = dock(VILLIN.moved(RING[2] + [2, -2, 1]), whole, 3.2)
    assert rough.placement.is_where_given and error(rough.assembly.xyz, RING[2]) < 0.4


def test_a_map_of_the_wrong_hand_is_refused(map_of):
    with pytest.raises(InputError, match="wrong hand"):
        dock(VILLIN, map_of(VILLIN.xyz * [1, 1, -1]), 3.2)


def test_a_map_without_the_protein_gives_a_doubtful_placement(map_of):
    walks = np.random.default_rng(0).normal(0, 0.9, (12, 80, 3)).cumsum(axis=1)
    assert not dock(
        VILLIN, map_of(*(walks + np.random.default_rng(1).normal(0, 7, (12, 1, 3)))), 3.2
    ).placement.is_clear


def test_two_poses_in_one_density_are_rivals_and_not_copies(map_of):
    poses = VILLIN.xyz, VILLIN.xyz * [-1, -1, 1]
    whole = map_of(*poses)
    found = dock(tumbled(VILLIN), whole, 3.2).placement
    assert (found.copies, len(found.rivals.shifts)) == (1, 1)
    for xyz in poses:
        found = dock(tumbled(VILLIN), whole, 3.2, fit_of=lambda model, xyz=xyz: -error(model.xyz, xyz))
        assert error(found.placed.xyz, xyz) < 1 and not len(found.placement.rivals.shifts)


def test_a_chain_on_the_wrong_side_moves_with_its_ligand_unless_it_is_held(map_of):
    second = with_ligand(relabelled(VILLIN, "B"), "c1ccccc1O", Residue("B", 99, "", "IPH"), VILLIN.xyz[0] + 3)
    model = joined(VILLIN, second.moved(second.xyz + np.array([40, 0, 0])))
    is_second = model.chain_of[model.residue_of] > 0
    truth = np.where(is_second[:, None], (model.xyz - [40, 0, 0]) * [-1, -1, 1] - [22, 0, 0], model.xyz)
    whole = map_of(truth)
    assert len(model.ligands) == 1 and error(dock(model, whole, 3.2).assembly.xyz, truth) < 0.5
    assert not dock(model, whole, 3.2, held=model.atom_names == "CA").moves


def test_open_adenylate_kinase_closes_from_any_pose(kinase):
    opened, closed, whole = kinase
    found = dock(tumbled(opened), whole, 5)
    xyz, at_hinges = found.arranged(found.placed)
    assert rmsd(opened.xyz[opened.ca], closed.xyz[closed.ca]) > 7 > 1.8 > rmsd(xyz[opened.ca], closed.xyz[closed.ca])
    heads, tails = opened.backbone_ends
    assert np.linalg.norm(xyz[heads[1:]] - xyz[tails[:-1]], axis=1).max() < 3 and 0 < at_hinges.mean() < 0.4


def test_shape_alone_finds_the_known_domains_of_adenylate_kinase(kinase):
    """Its NMP-binding domain is residues 30-59, and its lid 122-159."""
    _, piece_of = split(kinase[0])
    core, nmp, lid = piece_of[3:8], piece_of[32:57], piece_of[126:152]
    assert len(set(nmp)) == len(set(lid)) == 1 and len({core[0], nmp[0], lid[0]}) == 3


@pytest.mark.parametrize("source", ["pae", "members"])
def test_a_pae_or_an_ensemble_parts_what_shape_does_not(kinase, source):
    closed = kinase[1]
    is_late = np.arange(len(closed.residues)) >= 100
    evidence = {
        "pae": np.where(is_late[:, None] == is_late, 2.0, 25.0),
        "members": np.array([closed.xyz + 30 * is_late[closed.residue_of, None] * axis for axis in np.eye(3)]),
    }

    def parts_them(domain_of):
        return not set(domain_of[:98]) & set(domain_of[102:])

    assert parts_them(split(closed, **{source: evidence[source]})[0]) and not parts_them(split(closed)[0])


def test_neighbours_are_faded_and_the_models_own_density_is_not(map_of):
    model = VILLIN.moved(RING[0])
    density = map_of(*RING).around(model.xyz, 3.2)
    own = density.holding(ownership(density, model))
    gaps = np.linalg.norm(RING[1][:, None] - RING[0], axis=-1).min(axis=1)
    assert own.at(RING[0]).min() > 0.8 and own.at(RING[1][(gaps > 6) & (gaps < 12)]).mean() < 0.2
    alone = map_of(RING[0]).around(model.xyz, 3.2)
    assert ownership(alone, model).min() == 1
