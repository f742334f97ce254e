//! Embeds Mercer in a program: trains on a table once, and then answers requests from several threads.
//!
//!     cargo run --release --example embed

use mercer::{Auto, Column, Context, Dataset, Header, Model, Result, Table};

fn table(flats: &[(f64, &str)]) -> Result<Table> {
    let areas = Column::numbers(flats.iter().map(|flat| flat.0).collect());
    let views = Column::texts(flats.iter().map(|flat| Some(flat.1)));
    Table::new(Some(Header::new(["area", "view"])), vec![areas, views])
}

/// The bytes of a model. A real program would `Model::load` a file that `mercer train` wrote.
fn train() -> Result<Vec<u8>> {
    let flats = Vec::from_iter((0..90).map(|i| (30.0 + i as f64, ["sea", "park", "road"][i % 3])));
    let rent = |&(area, view): &(f64, &str)| area * if view == "sea" { 20.0 } else { 14.0 };
    let rents = Vec::from_iter(flats.iter().map(rent));
    let (data, _warnings) = Dataset::from_table(&table(&flats)?, Some(rents.into()), None)?;
    Auto::new().fit(&data, &Context::new())?.to_bytes()
}

/// The ends of an interval that holds a flat's rent nine times in ten.
fn quote(model: &Model, flat: (f64, &str)) -> Result<(f64, f64)> {
    let preparation = model.preparation().expect("the model was trained on a table");
    let (row, _warnings) = preparation.encode(&table(&[flat])?)?;
    // Each request has its own thread already.
    let (lower, upper) = model.intervals(&row, 0.9, &Context::new().threads(1))?;
    Ok((lower[0][0], upper[0][0]))
}

fn main() -> Result<()> {
    let model = &Model::from_bytes(&train()?)?;
    std::thread::scope(|scope| {
        let requests = [(50.0, "sea"), (80.0, "road")];
        let answers = requests.map(|flat| (flat, scope.spawn(move || quote(model, flat))));
        for ((area, view), answer) in answers {
            let (lower, upper) = answer.join().expect("a prediction does not panic")?;
            println!("{area} m² with a view of the {view}: {lower:.0} to {upper:.0}");
        }
        Ok(())
    })
}

#[test]
fn the_quotes_are_near_the_true_rents() -> Result<()> {
    let (lower, upper) = quote(&Model::from_bytes(&train()?)?, (50.0, "sea"))?;
    assert!(950.0 < lower && lower < upper && upper < 1050.0, "{lower} to {upper}");
    main()
}
