import gzip
import struct
from dataclasses import replace

import numpy as np
import openmm
import pytest
from molecules import bent, peptide, villin, written
from scipy.spatial.transform import Rotation

import emenda
from emenda.cryoem.correlation import Correlation
from emenda.cryoem.fitting import grid_energies, rigid_fit
from emenda.cryoem.maps import read_reconstruction, write_map
from emenda.cryoem.simulated import simulated_map
from emenda.errors import InputError
from emenda.simulation.engine import Dynamics, Snapshot
from emenda.simulation.forces import grid_force
from emenda.simulation.openmm.engine import OpenMMEngine
from emenda.structure.reading import read_structure
from emenda.workflows.refine.docking import read_maps
from emenda.workflows.refine.settings import RefineSettings

NATIVE = villin()


def read_map(path, resolution, xyz):
    return read_reconstruction(path).around(xyz, resolution)


def write_mrc(path, xyz, resolution=4, order=(1, 2, 3), by_origin=True, voxel=(1.0, 1.1, 0.9)):
    """A map of `xyz` written byte by byte as MRC2014. `order` names the axes of columns, rows, sections."""
    voxel, order = np.array(voxel), np.array(order) - 1
    first = np.floor((xyz.min(axis=0) - 9) / voxel).astype(int)
    shape = np.ceil((xyz.max(axis=0) + 9) / voxel).astype(int) - first
    x, y, z = (
        np.exp(
            -((((first[axis] + np.arange(shape[axis])) * voxel[axis] - xyz[:, [axis]]) / (0.225 * resolution)) ** 2) / 2
        )
        for axis in range(3)
    )
    values = 7 * np.einsum("ni,nj,nk->ijk", x, y, z) + 2
    header = bytearray(1024)
    struct.pack_into("<10i", header, 0, *shape[order], 2, *(0 * first if by_origin else first[order]), *shape)
    struct.pack_into("<6f3i", header, 40, *shape * voxel, 90, 90, 90, *order + 1)
    struct.pack_into("<i", header, 88, 1)
    struct.pack_into("<3f4s4s", header, 196, *(first * voxel * by_origin), b"MAP ", b"\x44\x44\0\0")
    path.write_bytes(header + values.transpose(order[::-1]).astype("<f4").tobytes())
    return path


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (2, 3, 1)])
@pytest.mark.parametrize("by_origin", [True, False])
def test_origin_and_axis_order_are_honoured(tmp_path, order, by_origin):
    density = read_map(write_mrc(tmp_path / "map.mrc", NATIVE.xyz, order=order, by_origin=by_origin), 4, NATIVE.xyz)
    assert Correlation(density)(NATIVE.xyz) > 0.99
    assert Correlation(density)(NATIVE.xyz + np.array([1.0, 0, 0])) < 0.95


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e25, 0), (0.5, 300), (-3, 40)])
def test_the_scale_offset_and_sign_of_the_values_do_not_matter(tmp_path, scale, offset):
    path = write_mrc(tmp_path / "map.mrc", NATIVE.xyz)
    plain, content = read_map(path, 4, NATIVE.xyz), path.read_bytes()
    path.write_bytes(content[:1024] + (scale * np.frombuffer(content[1024:], "<f4") + offset).astype("<f4").tobytes())
    assert np.abs(read_map(path, 4, NATIVE.xyz).values - plain.values).max() < 1e-3


def test_voxels_far_finer_than_the_grid_keep_their_place(tmp_path):
    density = read_map(write_mrc(tmp_path / "map.mrc", NATIVE.xyz, 8, voxel=(0.6, 0.7, 1)), 8, NATIVE.xyz)
    assert rigid_fit(NATIVE.xyz, density) == pytest.approx(NATIVE.xyz, abs=0.1)


def test_a_compressed_map_reads_the_same(tmp_path):
    plain = write_mrc(tmp_path / "emd.map", NATIVE.xyz)
    (tmp_path / "emd.map.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert np.array_equal(*(read_map(path, 4, NATIVE.xyz).values for path in (plain, tmp_path / "emd.map.gz")))


@pytest.mark.parametrize("damage", [lambda b: b[:3000], lambda b: b[:7], lambda b: b"\xff\xff\x00\x7f" * 3 + b[12:]])
def test_a_damaged_or_huge_map_is_refused(tmp_path, damage):
    path = write_mrc(tmp_path / "map.mrc", NATIVE.xyz)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="cannot be read as a map"):
        read_map(path, 4, NATIVE.xyz)


@pytest.mark.parametrize("side", [1025, 1280, 1300, 2048])  # with their bytes swapped, some of these are small
@pytest.mark.parametrize(("order", "stamp"), [("<", b"\x44\x44"), (">", b"\x11\x11")])
def test_a_map_past_the_limit_is_refused_from_its_header(tmp_path, side, order, stamp):
    header = bytearray(1024)
    struct.pack_into(f"{order}10i6f3i", header, 0, *[side] * 3, 2, 0, 0, 0, *[side] * 6, 90, 90, 90, 1, 2, 3)
    header[208:214] = b"MAP " + stamp
    (tmp_path / "huge.mrc").write_bytes(header)
    with pytest.raises(InputError, match="more than 1024³ voxels"):
        read_map(tmp_path / "huge.mrc", 4, NATIVE.xyz)


def test_a_map_whose_voxels_are_in_nanometres_is_refused(tmp_path):
    density = simulated_map(peptide().xyz, 4)
    write_map(replace(density, spacing=density.spacing / 10), tmp_path / "map.mrc")
    with pytest.raises(InputError, match="Check its voxel size"):
        emenda.refine(written(peptide(), tmp_path / "start.pdb"), map=tmp_path / "map.mrc", out=tmp_path / "out")


def test_voxels_that_are_larger_than_the_resolution_are_refused(tmp_path):
    write_map(replace(simulated_map(peptide().xyz, 4), spacing=10), tmp_path / "map.mrc")
    with pytest.raises(InputError, match="voxels of 10 Å"):
        read_maps(RefineSettings(map=tmp_path / "map.mrc", resolution=4, out=tmp_path / "out"))


def test_a_written_map_reads_back(tmp_path):
    write_map(simulated_map(NATIVE.xyz, 4, noise=0.02, rng=np.random.default_rng(0)), tmp_path / "map.mrc")
    assert Correlation(read_map(tmp_path / "map.mrc", 4, NATIVE.xyz))(NATIVE.xyz) > 0.9


def test_a_rigid_fit_undoes_a_shift_and_a_turn(tmp_path):
    centre = NATIVE.xyz.mean(axis=0)
    moved = Rotation.from_rotvec([0.2, -0.3, 0.1]).apply(NATIVE.xyz - centre) + centre + [3, -2, 2]
    assert rigid_fit(moved, read_map(write_mrc(tmp_path / "m.mrc", NATIVE.xyz), 4, moved)) == pytest.approx(
        NATIVE.xyz, abs=0.2
    )


def test_the_grid_force_gives_the_maps_own_values(tmp_path):
    structure = peptide()
    density = read_map(write_mrc(tmp_path / "map.mrc", structure.xyz), 4, structure.xyz).cropped(structure.xyz, 4)
    energies = grid_energies(density, len(structure.xyz))
    system, xyz = openmm.System(), structure.xyz
    for _ in xyz:
        system.addParticle(12)
    system.addForce(grid_force(np.arange(len(xyz)), energies, density.origin, density.spacing))
    engine = OpenMMEngine(system, Dynamics(0.002, 1), "CPU")
    engine.load(Snapshot(xyz, np.zeros_like(xyz), 1e3 * np.eye(3), 300), 1)
    expected = type(density)(energies, density.origin, density.spacing, 4).at(xyz).sum()
    with_map = engine.energy()
    engine.set_parameter("density", 0)
    assert expected < -0.5 * len(xyz)
    assert with_map - engine.energy() == pytest.approx(expected, rel=1e-4)


def test_a_bent_start_is_refined_into_its_map(tmp_path):
    start = bent(NATIVE, 2.5, seed=3)
    path, density = (
        written(start.moved(start.xyz + 1.5), tmp_path / "start.pdb"),
        write_mrc(tmp_path / "m.mrc", NATIVE.xyz),
    )
    result = emenda.refine(path, out=tmp_path / "out", map=density, resolution=4)
    errors = (read_structure(result.models[0]).xyz - NATIVE.xyz)[NATIVE.ca]
    assert np.sqrt((errors**2).sum(axis=1).mean()) < 1  # in the map's frame, with no superposition
    assert result.summary["map"]["correlation_after"] > result.summary["map"]["correlation_before"] + 0.1
    assert not any(result.summary["models"][0]["geometry_faults"].values())


def test_the_experimental_map_fits_its_native(unpacked):
    folder = unpacked("cryoem/emd_5925")
    native = read_structure(folder / "native.pdb").xyz
    density = read_map(folder / "map.mrc", 3.6, native)
    assert Correlation(density)(native) > 0.8
    assert np.abs(rigid_fit(native, density) - native).max() < 0.6
