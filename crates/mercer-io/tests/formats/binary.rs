use mercer::Matrix;
use mercer_io::Data;

use crate::{assert_refused, gzip, labels, read};

pub fn idx(code: u8, shape: &[u32], data: &[u8]) -> Vec<u8> {
    let lengths: Vec<u8> = shape.iter().flat_map(|length| length.to_be_bytes()).collect();
    [&[0, 0, code, shape.len() as u8], &lengths[..], data].concat()
}

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn dense(bytes: Vec<u8>) -> (Matrix<'static>, bool) {
    match read(bytes).unwrap() {
        Data::Dense { rows, pixels } => (rows, pixels),
        other => panic!("{other:?} is not dense"),
    }
}

#[test]
fn idx_images_flatten_to_float32() {
    let (rows, pixels) = dense(gzip(&idx(0x08, &[2, 2, 2], &[0, 1, 2, 3, 4, 5, 6, 255])));
    assert_eq!((rows.rows(), rows.columns(), pixels), (2, 4, true));
    assert_eq!(rows.values::<f32>().unwrap(), [0., 1., 2., 3., 4., 5., 6., 255.]);
}

#[test]
fn idx_has_six_element_types() {
    let cases: [(u8, &[u8], f64); 5] = [
        (0x09, &(-3i8).to_be_bytes(), -3.0),
        (0x0B, &(-300i16).to_be_bytes(), -300.0),
        (0x0C, &123_456_789i32.to_be_bytes(), 123_456_789.0),
        (0x0D, &1.5f32.to_be_bytes(), 1.5),
        (0x0E, &0.1f64.to_be_bytes(), 0.1),
    ];
    for (code, data, expected) in cases {
        let (rows, pixels) = dense(idx(code, &[1, 1], data));
        assert_eq!((rows.to_vec::<f64>(), pixels), (vec![expected], false));
    }
    assert_refused(read(idx(0x0A, &[1], &[0])), ": it starts like an IDX file, but 0x0a");
}

#[test]
fn npy_types_keep_their_values_in_either_byte_order() {
    let cases: [(&str, &[u8], f64, bool); 9] = [
        ("b1", &[1], 1.0, true),
        ("u2", &65_000u16.to_le_bytes(), 65_000.0, true),
        ("u4", &4_000_000_001u32.to_le_bytes(), 4_000_000_001.0, false),
        ("u8", &(1u64 << 63).to_le_bytes(), 2f64.powi(63), false),
        ("i4", &(-100_000_023i32).to_le_bytes(), -100_000_023.0, false),
        ("i8", &(-7i64).to_le_bytes(), -7.0, false),
        ("f2", &0xC100u16.to_le_bytes(), -2.5, true),
        ("f4", &0.1f32.to_le_bytes(), 0.1f32.into(), true),
        ("f8", &0.1f64.to_le_bytes(), 0.1, false),
    ];
    for (code, little, expected, is_single) in cases {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (order, data) in [('<', little), ('>', &big)] {
            let (rows, _) = dense(npy(&format!("{order}{code}"), false, "(1,)", data));
            assert_eq!(rows.to_vec::<f64>(), [expected], "{order}{code}");
            assert_eq!(rows.values::<f32>().is_some(), is_single, "{order}{code}");
        }
    }
}

#[test]
fn fortran_order_gives_the_same_rows() {
    // Entry (i, j, k) is 100·i + 10·j + k.
    let by_column = [0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121];
    let (rows, _) = dense(npy("|u1", true, "(2, 3, 2)", &by_column));
    assert_eq!(
        rows.to_vec::<f64>(),
        [0., 1., 10., 11., 20., 21., 100., 101., 110., 111., 120., 121.]
    );
}

#[test]
fn a_shape_is_checked_against_the_bytes_that_follow() {
    let wrong = ": its header gives the shape";
    assert_refused(read(idx(0x08, &[u32::MAX, u32::MAX], &[1, 2])), wrong);
    assert_refused(read(idx(0x08, &[1], &[1, 2])), wrong);
    assert_refused(read(npy("|u1", true, "(9223372036854775809, 2)", &[1, 2])), wrong);
    assert_refused(read(idx(0x0D, &[1], &[1, 2])), ": the file is cut short");
    assert_refused(read(idx(0x08, &[0, 4], &[])), ": an array of shape [0, 4] has no rows");
    assert_refused(read(b"\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF"), ": its NumPy header is too long");
}

#[test]
fn values_that_are_not_finite_real_numbers_are_refused() {
    assert_refused(read(npy("<c8", false, "(1,)", &[0; 8])), ": it holds '<c8'");
    assert_refused(read(npy("|O", false, "(1,)", &[0; 8])), ": it holds '|O'");
    assert_refused(
        read(npy("<f4", false, "(1,)", &f32::NAN.to_le_bytes())),
        ": the input contains NaN",
    );
}

#[test]
fn labels_come_from_either_format() {
    assert_eq!(labels(idx(0x08, &[2], &[7, 0]), 2).unwrap(), ["7", "0"]);
    assert_eq!(labels(npy("|S3", false, "(2,)", b"catox\0"), 2).unwrap(), ["cat", "ox"]);
    assert_eq!(labels(npy("<U1", false, "(1,)", &[0xE9, 0, 0, 0]), 1).unwrap(), ["é"]);
    assert_refused(labels(idx(0x08, &[1, 2], &[7, 0]), 1), ": it holds images");
    assert_refused(
        labels(npy("<i8", false, "(1,)", &i64::MAX.to_le_bytes()), 1),
        ": labels of 2^53",
    );
}
