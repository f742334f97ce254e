//! `train --model gp`, and what the other commands do with its model.

use crate::Folder;

/// The price follows the area, with noise of deviation about 29. The floor does not matter.
fn flats() -> Folder {
    let line = |row: usize| {
        let (area, floor) = (20 + row, row * 7 % 11);
        let price = (5000.0 + 900.0 * (area as f64 / 12.0).sin()).round() as usize
            + row.pow(3) * 7919 % 101;
        format!("{area},{floor},{price}\n")
    };
    let lines = String::from_iter((0..120).map(|row| line(row * 53 % 120)));
    let queries = "area,floor\n70,3\n400,3\n";
    Folder::with([("t.csv", &format!("area,floor,price\n{lines}")), ("q.csv", queries)])
}

#[test]
fn it_shows_what_it_learned_and_widens_its_intervals_away_from_the_rows() {
    let folder = flats();
    assert_eq!(folder.json("train t.csv --target price --model gp -o m")["task"], "regress");
    let summary = folder.json("inspect m");
    let scale = |name: &str| summary["length_scales"][0][name].as_f64().unwrap();
    assert!((10.0..100.0).contains(&scale("area")) && scale("floor") > 30.0, "{summary}");
    assert!((22.0..36.0).contains(&summary["parameters"]["noise"].as_f64().unwrap()), "{summary}");

    let rows = folder.json("predict m q.csv --interval 0.9");
    let width =
        |row: usize| rows[row]["upper"].as_f64().unwrap() - rows[row]["lower"].as_f64().unwrap();
    assert!(width(0) < 130.0 && width(1) > 1500.0, "{rows}");
    assert!(folder.json("evaluate m t.csv")["r2"].as_f64().unwrap() > 0.99);

    assert!(folder.command("report m t.csv -o page.html").output().unwrap().status.success());
    assert!(
        String::from_utf8(folder.read("page.html")).unwrap().contains("Coverage of the intervals")
    );
}

#[test]
fn it_takes_an_approximation_and_refuses_what_does_not_apply() {
    let (folder, train) = (flats(), "train t.csv --target price --model gp -o m");
    assert_eq!(folder.json(&format!("{train} --neighbors 10"))["fit"]["solver"], "vecchia");
    assert_eq!(folder.json(&format!("{train} --centers 30"))["fit"]["solver"], "inducing");
    for flag in
        ["--cv 3", "--kernel rbf", "--alpha 1", "--task classify", "--neighbors 3 --centers 3"]
    {
        let output = folder.command(&format!("{train} {flag}")).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains(flag.split(' ').next().unwrap()), "{message}");
    }
}
