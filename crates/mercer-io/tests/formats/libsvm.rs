use mercer_io::{Data, Options};

use crate::{assert_refused, read, read_with};

/// The labels, and the rows with their zeros written out.
fn parsed(outcome: mercer_io::Result<Data>) -> (Vec<String>, Vec<f64>) {
    match outcome.unwrap() {
        Data::Sparse { rows, labels, .. } => {
            (labels.cells(0).map(String::from).collect(), rows.to_vec())
        }
        other => panic!("{other:?} is not sparse"),
    }
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    for text in [
        "+1 1:0.5 3:2\n-1 2:4\n",
        "+1 1:0.5 3:2\r\n-1 2:4\r\n",
        "+1 1:0.5 3:2\r-1 2:4\r",
        "+1 1:0.5 3:2\n-1 2:4",
        "+1\t1:.5  3:2e0 \n\n  \n-1 2:4\n\n",
        "\u{feff}+1 1:0.5 3:2\n-1 2:4\n",
        "# made today, by hand\n+1 1:0.5 3:2 # 4:9\n-1 2:4#x\n",
        "+1 qid:3 1:0.5 3:2\n-1 qid:3 2:4\n",
        "+1 3:2 1:0.5\n-1 2:4\n",
    ] {
        let (labels, rows) = parsed(read(text));
        assert_eq!(labels, ["+1", "-1"], "{text:?}");
        assert_eq!(rows, [0.5, 0.0, 2.0, 0.0, 4.0, 0.0], "{text:?}");
    }
}

#[test]
fn a_line_may_lack_its_features_or_its_label() {
    let (labels, rows) = parsed(read("3000000001\n2:1e-310\n"));
    assert_eq!(labels, ["3000000001", ""]);
    assert_eq!(rows, [0.0, 0.0, 0.0, 1e-310]);
}

#[test]
fn later_files_follow_the_first_on_where_indices_start() {
    assert_eq!(parsed(read("1 0:7 2:8\n")).1, [7.0, 0.0, 8.0]);
    let mut options = Options::default();
    (options.zero_based, options.columns) = (Some(true), 3);
    assert_eq!(parsed(read_with("1 1:8\n", &options)).1, [0.0, 8.0, 0.0]);
    options.zero_based = Some(false);
    assert_eq!(parsed(read_with("1 1:8\n", &options)).1, [8.0, 0.0, 0.0]);
    assert_refused(read_with("1 1:8\n1 0:7\n", &options), ", line 2: it has index 0");
}

#[test]
fn a_malformed_line_is_named() {
    for (line, cause) in [
        ("1 2:1 2:5", "index 2 is repeated"),
        ("1 2:nan", r#""2:nan" needs a finite number"#),
        ("1 2:-inf", r#""2:-inf" needs a finite number"#),
        ("1 2:", r#""2:" needs a finite number"#),
        ("1 4294967297:1", r#""4294967297:1" needs a whole index"#),
        ("1 -2:1", r#""-2:1" needs a whole index"#),
        ("1 1:1 2", r#""2" is not index:value"#),
        ("1,3 1:1", r#"the label "1,3" is not one finite number"#),
    ] {
        assert_refused(read(format!("0 1:1\r\n\r\n{line}\r\n")), &format!(", line 3: {cause}"));
    }
}
