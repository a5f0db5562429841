"""A table is understood, or refused."""

import pytest

from emenda import InputError
from emenda.data import read_datasets
from emenda.data.frames import read_frame_columns
from emenda.observables.measurements import Site
from emenda.observables.settings import DataSettings


def numbers(dataset):
    return [(each.kind.name, each.sites[-1].number, each.value, each.error) for each in dataset.measurements]


@pytest.mark.parametrize(
    "text",
    [
        "No,Residue,3JHNHA,stdev\n1,7,6.5,1.3\n",
        ",Residue,³J(HN-Hα) (Hz),error_Hz\n0,7,6.5,1.3\n",
        "residue\t3J(HN,HA)\tJ_err\n7\t6.5\t1.3\n",
        "residue  3J(HN-HA) (Hz)  std dev\n7 6.5 1.3\n",
        "residue,J,dJ,J_calc,#height\n7,6.5,1.3,8.1,1e6\n",
        "residue,J,error (%)\n7,6.5,20\n",
        "residue,J (kHz),sigma\n7,0.0065,0.0013\n",
        "residue,J,error\n-,kHz,Hz\n7,0.0065,1.3\n",
        "residue,value,error,unit\n7,0.0065,0.0013,kHz\n",
        "residue,J,error\n7,6.5 Hz,20%\n",
        "residue,J,±\n7,6.5,±1.3\n",
        "residue,J ± error\n7,6.5 ± 1.3\n",
        "residue J error\n7 6.5 +/- 1.3  # broad\nMean 6.5 1.3\n",
        "Residue,From the HNHA spectrum\nK7,6.5(13)\n",
        "residue,J,error\n7,6.5,1.3 ! broad\n8,#DIV/0!,1.3\n",
        "7 6.5 ± 1.3\n",
        "7 6.5 (1.3) # broad\n",
        "# Source: notebook\nLYS7\t6.5\t1.3\n",
    ],
)
def test_names_units_and_errors_are_understood(read, text):
    [(kind, residue, *rest)] = numbers(read(text, prefix="3j_hn_ha:"))
    assert (kind, residue, rest) == ("3j_hn_ha", 7, pytest.approx([6.5, 1.3]))


def test_columns_of_two_kinds_keep_their_own_errors(read):
    text = "residue,3J_HN_HA,error,3J_HN_CB,error\n7,6.5,0.5,2.25,0.3\n"
    assert numbers(read(text)) == [("3j_hn_ha", 7, 6.5, 0.5), ("3j_hn_cb", 7, 2.25, 0.3)]
    picked = read(text, prefix="3j_hn_cb:")
    assert numbers(picked) == [("3j_hn_cb", 7, 2.25, 0.3)] and "passes over its 3j_hn_ha" in picked.notes[0]


@pytest.mark.parametrize(
    "text", ["residue,RDC,media\n7,5,Pf1\n7,-15,gel\n", "residue,RDC_pf1,RDC_gel,RDC_gel_err\n7,5,-15,\n"]
)
def test_media(read, text):
    assert [(each.medium, each.value) for each in read(text, prefix="1d_n_hn:").measurements] == [
        ("pf1", 5),
        ("gel", -15),
    ]


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("distance (nm)", "0.55", [("noe", 5.5)]),
        ("distance", "<5.5", [("noe_upper", 5.5)]),
        ("lower,upper", "1.8,5.5", [("noe_upper", 5.5)]),
        ("distance [nm],lower,upper", "0.4,0.3,0.55", [("noe_upper", 5.5), ("noe_lower", 3)]),
        ("dist_value,lower,upper", "4,1,1.5", [("noe_upper", 5.5), ("noe_lower", 3)]),
    ],
)
def test_distances_and_their_limits(read, columns, cells, expected):
    found = read(f"res1,atom1,res2,atom2,{columns}\n2,HA,4,H,{cells}\n", prefix="noe:").measurements
    assert [(each.kind.name, round(each.value, 9)) for each in found] == expected


def test_conditions_are_converted(read):
    [point] = read("kind,label,value,error,field (kHz),frequency (GHz)\nr1rho,N5,14.2,0.3,2.0,0.06\n").measurements
    assert (point.field, point.frequency) == (2000, 60)
    [ratio] = read("42 0.35\n", prefix="pre,site=A/17,delay=0.012s,error=0.05:").measurements
    assert (ratio.sites, ratio.delay, ratio.error) == ((Site(17, chain="A"), Site(42)), 12, 0.05)


@pytest.mark.parametrize(
    ("text", "prefix", "message"),
    [
        ("residue,J,buffer\n7,6.5,Tris\n", "3j_hn_ha:", "line 1: no column is known as 'buffer'"),
        ("residue,J (rad)\n7,6.5\n", "3j_hn_ha:", "line 2: the unit 'rad' is not understood"),
        ("residue,J_280K,J_310K\n7,6.5,6.7\n", "3j_hn_ha:", "'J_280K', 'J_310K' all hold values"),
        ("residue,3JHNHA,3JHNCB,error\n7,6.5,2.2,0.3\n", "", "whose error 'error' is"),
        ("residue,J,error\n7,6.5 ± 0.2,0.3\n", "3j_hn_ha:", "one error after its value, and another"),
        ("residue,,J\n7,3.5,6.5\n", "3j_hn_ha:", "'3.5' is in a column with no name"),
        ("peak,first,second\n1,7.0,6.5\n", "3j_hn_ha:", "the names above it, peak, first, second, are not known"),
        ("peak splitting (kHz)\n7 0.0065\n", "3j_hn_ha:", "the names above it"),
        ("1 7 6.5\n2 8 6.1\n", "3j_hn_ha:", "second column looks like residue numbers"),
        ("7,inf,0.4\n", "3j_hn_ha:", "'inf' is not a number"),
        ("res,atom,res2,atom2,value\n2,HA,4,H,0.55\n", "noe:", "0.55 is not a distance in Å"),
        ("res,atom,res2,atom2,value,lower,upper\n2,HA,4,H,4,1,1.5\n", "noe:", "Give limits, not widths"),
        ("kind,residue,3JHNHA\n3j_hn_cb,7,2.2\n", "", "its kind is 3j_hn_cb, but its value stands under '3JHNHA'"),
        ("residue,S2\n7,85\n", "", "between 0 and 1"),
        ("7 0.3\n", "pre:", "needs the labelled residue"),
        ("7 0.3\n", "pre,sight=3:", "'sight' in the prefix"),
        ("0.01 9 1\n0.02 8 1\n0.01 5 1\n", "saxs:", "line 3: another curve seems to begin"),
        ("0.01 9 1\n0.02 8,,1 1\n0.03 5 1\n", "saxs:", "line 2: .* is not a number"),
    ],
)
def test_what_is_not_understood_is_refused(read, text, prefix, message):
    with pytest.raises(InputError, match=message):
        read(text, prefix=prefix)


def test_a_file_that_is_given_twice_counts_once(tmp_path):
    (tmp_path / "j.csv").write_text("residue,3JHNHA,3JHNCB\n7,6.5,2.2\n")
    datasets = read_datasets([f"3j_hn_ha:{tmp_path}/j.csv", tmp_path / "j.csv", f"{tmp_path}/./j.csv"], DataSettings())
    assert [[one.kind.name for one in each.measurements] for each in datasets] == [["3j_hn_ha"], ["3j_hn_cb"]]


@pytest.mark.parametrize(
    "text",
    [
        "Lysozyme c = 5 mg/ml\n 3 frames\n\n 0.1E-01 0.9E+01 0.5\n\n 0.2E-01 0.8E+01 0.25\x1a",
        "#  Q   I(Q)  Error\n0.01 9 0.5\n0.02 8 0.25\n#{\n#  unit: 1\n",
        "q (nm^-1);I (1/cm);sigma\n0,1;9;0,5\n0,2;8;0,25\nREMARK made by hand\n",
        "x.pdb Dro:0.075 Chi^2:******\n0 0 0 9.5\n0.01 9 0.5 9.1\n0.02 8 0.25 7.9\n",
        "index,value,error\n0.01,9,0.5\n0.02,8,0.25\n",
    ],
)
def test_scattering_curves(read, text):
    points = [(each.point, each.value, each.error) for each in read(text, prefix="saxs:").measurements]
    assert points == [pytest.approx(each) for each in [(0.01, 9, 0.5), (0.02, 8, 0.25)]]


def test_a_fit_beside_a_trace_is_not_its_error(read):
    trace = read("0 1 1\n0.1 0.9 0.91\n0.2 0.8 0.79\n", prefix="deer,site=3,site2=9:")
    assert [each.error for each in trace.measurements] == [None] * 3 and "fit" in trace.notes[0]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("Score,Protein1,Protein2,AbsPos1,AbsPos2\n9,A,B,12,40\n8,B,A,40,12\n7,A,REV_B,12,3\n6,A,,12,\n", 30),
        ("Protein1,PepPos1,LinkPos1,Protein2,PepPos2,LinkPos2,Decoy2\nA,10,3,B,40,1,false\nA,1,1,B,1,1,TRUE\n", 30),
        ("# 19.8 Å\nA 12 CB B 40 CB 0 24.5\n", 24.5),
        ("A 12 CB\tB 40 CB\t0 24.5\n", 24.5),
        ("12 A 40 B 0.2\n", 30),
        ("chain,residue,chain2,residue2\nA,12,B,40\n", 30),
        ("chain,residue,chain2,residue2,distance\nA,12,B,40,26\n", 26),
    ],
)
def test_cross_links(read, text, limit):
    [link] = read(text, prefix="crosslink:").measurements
    assert ([(site.chain, site.number) for site in link.sites], link.value) == ([("A", 12), ("B", 40)], limit)


SPARTA = (
    "REMARK x\nVARS RESID RESNAME ATOMNAME SS_SHIFT SHIFT\nFORMAT %4d\n2 A CA 0.1 {}\n2 A HN 0.2 {}\n3 P N 0 9999.0\n"
)


@pytest.mark.parametrize(
    "files",
    [
        [SPARTA.format(52.5, 8.25), SPARTA.format(53, 8.5)],
        [SPARTA.format(52.5, 8.25) + SPARTA.format(53, 8.5)],
        ["NUM,RES,ATOMNAME,SHIFT\n2,A,H,8.25\n2,A,CA,52.5\n", "NUM,RES,ATOMNAME,SHIFT\n2,A,H,8.5\n2,A,CA,53\n"],
        ["RESNUM,RESNAME,H_X,H_UCBShift,CA_UCBShift,N_UCBShift\n2,ALA,7,8.25,52.5,\n2,ALA,7,8.5,53,\n"],
        ["resSeq,name,0,1\n2,CA,52.5,53\n2,H,8.25,8.5\n"],
        ["frame,ALA2_CA,HN.2\n0,52.5,8.25\n1,53,8.5\n"],
    ],
)
def test_shifts_are_matched_by_atom_to_the_predictors_output(read, tmp_path, files):
    paths = [tmp_path / f"{index}.txt" for index in range(len(files))]
    for path, text in zip(paths, files, strict=True):
        path.write_text(text)
    columns = read_frame_columns(paths, [read("residue,CA,HN,N\n2,52,8,120\n", prefix="shift:")])
    assert {name: list(values) for name, values in columns.items()} == {"2 CA": [52.5, 53], "2 H": [8.25, 8.5]}


def test_a_range_of_residues_that_runs_backwards_is_refused():
    with pytest.raises(InputError, match="55-30"):
        DataSettings(residues="2-27,55-30")
