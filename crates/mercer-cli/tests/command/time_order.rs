//! `train --time`, and the hint that points to it.

use serde_json::Value;

use crate::Folder;

/// Five sales on each of 56 days, in no order. The dates are day-first, so as text they sort
/// wrongly. Each day's `sold` has its own level, and `index` numbers the rows.
fn sales() -> Folder {
    let line = |row: usize| {
        let (day, price) = (row * 11 % 56, (row * 37 % 101) as f64 / 50.0);
        let sold = (day.pow(3) * 7919 % 101) as f64 + price;
        format!("{},{:02}/{:02}/2023,{day},{price},{sold}\n", row + 1, day % 28 + 1, day / 28 + 3)
    };
    let lines = String::from_iter((0..280).map(line));
    Folder::with([("t.csv", &format!("index,date,day,price,sold\n{lines}"))])
}

fn held_out(summary: &Value, key: &str) -> f64 {
    summary["tuning"]["held_out"][key].as_f64().unwrap()
}

#[test]
fn the_held_out_score_comes_from_the_latest_days() {
    let folder = sales();
    for model in ["", "--model ridge --ignore price", "--model knn --ignore price"] {
        let train = format!("train t.csv --target sold -o m --ignore date {model}");
        let [shuffled, by_date, by_number] =
            ["", "--time date", "--time day"].map(|time| folder.json(&format!("{train} {time}")));
        assert!(held_out(&shuffled, "score") > 0.5, "{shuffled}");
        assert!(held_out(&by_date, "score") < 0.2, "{by_date}");
        assert_eq!(held_out(&by_date, "rows"), 55.0);
        assert_eq!(by_date["tuning"], by_number["tuning"]);
    }
}

#[test]
fn the_column_is_a_feature_unless_it_is_ignored() {
    let folder = sales();
    let features = |flags: &str| {
        let train = "train t.csv --target sold -o m --gamma 1 --alpha 1 --ignore date";
        folder.json(&format!("{train} {flags}"))["features"].as_u64().unwrap()
    };
    assert_eq!(features("--time day"), 2);
    assert_eq!(features("day --time day"), 1);
    // A row counter is otherwise left out.
    assert_eq!(features("--time index"), 3);
}

#[test]
fn dates_without_the_flag_get_a_hint() {
    let folder = sales();
    let hints = |flags: &str| {
        let train = format!("train t.csv --target sold -o m --gamma 1 --alpha 1 {flags}");
        folder.run(&train).stderr.lines().filter(|line| line.contains("--time")).count()
    };
    assert_eq!([hints(""), hints("--time date"), hints("--ignore date")], [1, 0, 0]);
}

#[test]
fn what_contradicts_the_flag_is_refused() {
    let folder = sales();
    for (flags, message) in [
        ("--group day", "cannot be used with"),
        ("--cv loo", "--cv loo does not apply to rows in time order"),
        ("--model one-class", "--time does not apply to --model one-class"),
    ] {
        folder.fails(2, &format!("train t.csv --target sold -o m --time date {flags}"), message);
    }
    for (cell, message) in [("", "the time is missing"), ("soon", "soon")] {
        folder.write(
            "bad.csv",
            format!("when,x,y\n2021-01-01,1,1.5\n{cell},2,2.5\n2021-01-03,3,0.5\n"),
        );
        let outcome = folder.exits(1, "train bad.csv --target y -o m --time when");
        for words in ["bad.csv", "line 3", "when", message] {
            outcome.assert_tells(words);
        }
    }
    // Dates that could be read either way would put the rows in two different orders.
    folder.write("either.csv", "when,x,y\n01/02/2021,1,1.5\n02/01/2021,2,2.5\n03/01/2021,3,0.5\n");
    folder.fails(1, "train either.csv --target y -o m --time when --ignore when", "--date-order");
    folder.run("train either.csv --target y -o m --time when --ignore when --date-order dmy");
}
