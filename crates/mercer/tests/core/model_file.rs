//! Round trips through the model file, and each kind of damage to it.

use std::fs;

use mercer::internal::ModelExt;
use mercer::{Column, Header, Logistic, Pca, Ridge, RidgeSolver, Scale, Svm, Table, Weighting};
use mercer::{Dataset, Error, Gamma, Kernel, Labels, Matrix, Metric, Model, Neighbors};

use crate::support::data::{Form, Random, array, grid};
use crate::support::kernels::Spec;
use crate::support::oracle;
use crate::{context, scores};

#[track_caller]
fn assert_round_trip(model: &Model, queries: &Matrix) {
    let bytes = model.to_bytes().unwrap();
    let copy = Model::from_bytes(&bytes).unwrap();
    assert_eq!(scores(&copy, queries), scores(model, queries), "{model:?}");
    assert_eq!(
        copy.predict(queries, &context()).unwrap(),
        model.predict(queries, &context()).unwrap()
    );
    assert_eq!((copy.report(), copy.parameters()), (model.report(), model.parameters()));
    assert!(copy.to_bytes().unwrap() == bytes, "{model:?} is written differently once read");
}

fn small_model(alpha: f64) -> Model {
    let x = Random(1).patchy(5, 3);
    Ridge::new(Kernel::rbf(0.5))
        .alpha(alpha)
        .fit(&Form::Sparse32.dataset(&x, &x), &context())
        .unwrap()
}

#[track_caller]
fn complaint(bytes: &[u8]) -> String {
    match Model::from_bytes(bytes) {
        Err(Error::ModelFile(message)) => message,
        other => panic!("expected a complaint about the file, not {other:?}"),
    }
}

#[test]
fn every_kernel_survives_a_round_trip() {
    let x = Random(2).patchy(12, 3);
    for spec in Spec::all(3) {
        let x = spec.admissible(&x);
        let model =
            Ridge::new(spec.kernel()).fit(&Form::Dense64.dataset(&x, &x), &context()).unwrap();
        assert_round_trip(&model, &Form::Dense64.matrix(&x));
    }
}

#[test]
fn every_kind_of_model_survives_a_round_trip() {
    let mut random = Random(3);
    let (x, queries) = (random.patchy(30, 4), random.normals(7, 4));
    let weights = random.integers(30, 1, 3).concat();
    let texts: Vec<&str> = (0..30).map(|row| ["naïve", "\"quoted\"\n", ""][row % 3]).collect();
    let targets: [mercer::Target; 4] = [
        array(&random.targets(&x, 2)).into(),
        Labels::from_texts(&texts).into(),
        Labels::from_integers(&[i64::MIN, i64::MAX].repeat(15)).into(),
        Labels::from_numbers(&[0.1, 1e300, 0.1 + 0.2].repeat(10)).unwrap().into(),
    ];
    let rbf = Kernel::rbf(Gamma::Scale);
    for (form, target) in
        Form::ALL.into_iter().flat_map(|form| targets.clone().map(|target| (form, target)))
    {
        let plain = Dataset::new(form.matrix(&x), target).unwrap();
        for data in [plain.clone(), plain.weighted(&weights).unwrap()] {
            let primal =
                Ridge::new(Kernel::polynomial(Gamma::Auto, 1.0, 2)).solver(RidgeSolver::Primal);
            let by_kernel = Neighbors::new(3).metric(Metric::Kernel(rbf.clone()));
            for model in [
                Ridge::new(rbf.clone()).intercept(false).fit(&data, &context()),
                primal.fit(&data, &context()),
                Neighbors::new(3)
                    .metric(Metric::Cosine)
                    .weighting(Weighting::Distance)
                    .fit(&data, &context()),
                by_kernel.weighting(Weighting::Kernel(rbf.clone())).fit(&data, &context()),
            ] {
                assert_round_trip(&model.unwrap(), &form.matrix(&queries));
            }
        }
    }
}

#[test]
fn precomputed_models_survive_a_round_trip() {
    let x = Random(4).normals(10, 2);
    let (k, distances) =
        (Spec::Rbf(1.0).matrix(&x, &x), grid(10, 10, |i, j| oracle::euclidean(&x[i], &x[j])));
    for form in Form::ALL {
        let ridge = Ridge::new(Kernel::precomputed()).fit(&form.dataset(&k, &x), &context());
        assert_round_trip(&ridge.unwrap(), &form.matrix(&k));
        let neighbors = Neighbors::new(3)
            .metric(Metric::Precomputed)
            .fit(&form.dataset(&distances, &x), &context());
        assert_round_trip(&neighbors.unwrap(), &form.matrix(&distances));
    }
}

#[test]
fn a_search_only_model_finds_the_same_rows_once_reloaded() {
    let x = Random(5).normals(1000, 2);
    let model = crate::neighbors::searcher(Metric::Euclidean, Form::Dense32, &x);
    let (copy, queries) =
        (Model::from_bytes(&model.to_bytes().unwrap()).unwrap(), Form::Dense32.matrix(&x[..20]));
    assert_eq!(
        copy.nearest(&queries, 5, &context()).unwrap(),
        model.nearest(&queries, 5, &context()).unwrap()
    );
}

#[test]
fn features_of_nine_digits_and_notes_survive_the_disk() {
    let rows = Form::Dense64.matrix(&grid(8, 1, |i, _| 1e8 + 23.0 * i as f64));
    let labels = Labels::from_integers(&[0, 1].repeat(4));
    let data = Dataset::new(rows.clone(), labels.clone()).unwrap();
    let mut model = Ridge::new(Kernel::rbf(0.002)).fit(&data, &context()).unwrap();
    model.metadata_mut().insert("source".into(), "a \"test\"".into());
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model")).unwrap();
    let copy = Model::load(folder.path().join("model")).unwrap();
    assert_eq!(scores(&copy, &rows), scores(&model, &rows));
    assert_eq!(copy.predict(&rows, &context()).unwrap().labels(), Some(&labels));
    assert_eq!(copy.metadata(), model.metadata());
}

#[test]
fn a_file_cut_anywhere_or_extended_is_refused() {
    let bytes = small_model(1.0).to_bytes().unwrap();
    for length in 0..bytes.len() {
        assert!(complaint(&bytes[..length]).contains("truncated"), "cut at {length}");
    }
    assert!(complaint(&[&bytes[..], &[0]].concat()).contains("damaged"));
}

#[test]
fn any_flipped_bit_is_noticed() {
    let mut bytes = small_model(1.0).to_bytes().unwrap();
    for bit in 0..8 * bytes.len() {
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(matches!(Model::from_bytes(&bytes), Err(Error::ModelFile(_))), "bit {bit}");
        bytes[bit / 8] ^= 1 << (bit % 8);
    }
}

#[test]
fn a_newer_version_asks_for_an_upgrade() {
    let (mut bytes, field) = (small_model(1.0).to_bytes().unwrap(), br#"version\":"#);
    let at = bytes.windows(field.len()).position(|window| window == field).unwrap();
    bytes[at + field.len()] = b'9';
    let message = complaint(&bytes);
    assert!(message.contains("version 9") && message.contains("upgrade"), "{message}");

    // A later version need keep nothing else.
    let header = br#"{"__metadata__":{"mercer":"{\"version\":9}"}}"#;
    let bare = [&(header.len() as u64).to_le_bytes()[..], header].concat();
    assert!(complaint(&bare).contains("version 9"));
}

#[test]
fn a_foreign_file_is_named_as_such() {
    let header = br#"{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}"#;
    let other_tensors = [&(header.len() as u64).to_le_bytes()[..], header, &[7]].concat();
    for bytes in [&b"svm_type c_svc\nkernel_type rbf\n"[..], &other_tensors] {
        assert!(complaint(bytes).contains("not a Mercer model"));
    }
}

#[test]
fn errors_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "not a model").unwrap();
    for name in ["notes.txt", "missing.model"] {
        assert!(Model::load(folder.path().join(name)).unwrap_err().to_string().contains(name));
    }
    assert!(matches!(small_model(1.0).save(folder.path()), Err(Error::Io { .. })));
}

#[test]
fn saving_replaces_the_old_file_without_writing_into_it() {
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("model"), folder.path().join("link"));
    let (old, new) = (small_model(1.0), small_model(2.0));
    old.save(&path).unwrap();
    fs::hard_link(&path, &link).unwrap();
    new.save(&path).unwrap();
    assert!(fs::read(link).unwrap() == old.to_bytes().unwrap());
    assert!(fs::read(path).unwrap() == new.to_bytes().unwrap());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_save_leaves_the_old_file_whole() {
    // A path just short of PATH_MAX leaves no room for the temporary file's longer name. Unlike a
    // read-only folder, that stops the superuser too.
    const LENGTH: usize = 4090;
    let root = tempfile::tempdir().unwrap();
    let mut folder = root.path().canonicalize().unwrap();
    while let room @ 2.. = LENGTH - folder.as_os_str().len() {
        folder.push("d".repeat((room - 1).min(200)));
    }
    fs::create_dir_all(&folder).unwrap();
    let (path, old) = (folder.join("m"), small_model(1.0).to_bytes().unwrap());
    fs::write(&path, &old).unwrap();
    assert!(matches!(small_model(2.0).save(&path), Err(Error::Io { .. })));
    assert!(fs::read(path).unwrap() == old);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn machines_logistic_models_and_components_survive_a_round_trip() {
    let mut random = Random(9);
    let (x, y) = (random.patchy(30, 4), random.normals(30, 1).concat());
    let sizes = Column::numbers(y.iter().map(|&y| if y > 1.0 { f64::NAN } else { y }).collect());
    let colors = Column::texts((0..30).map(|row| [Some("red"), Some("blue"), None, None][row % 4]));
    let table = Table::new(Some(Header::new(["size", "color"])), vec![sizes, colors]).unwrap();
    let classes =
        |count: i64| Labels::from_integers(&Vec::from_iter((0..30).map(|row| row % count)));
    let targets: [Option<mercer::Target>; 4] =
        [None, Some(y.into()), Some(classes(2).into()), Some(classes(3).into())];
    for (target, kernel) in
        targets.iter().flat_map(|t| [(t, Kernel::rbf(0.5)), (t, Kernel::linear())])
    {
        let of_rows = |form: Form| match target.clone() {
            Some(target) => Dataset::new(form.matrix(&x), target),
            None => Dataset::unlabeled(form.matrix(&x)),
        };
        let prepared =
            Dataset::from_table(&table, target.clone(), None).unwrap().0.scaled(Scale::Quantile);
        let classifies = target.as_ref().is_some_and(|target| target.labels().is_some());
        for data in [of_rows(Form::Dense32), of_rows(Form::Sparse64), prepared].map(Result::unwrap)
        {
            let svm = Svm::new(kernel.clone()).probabilities(classifies).break_ties(classifies);
            let third = match classifies {
                true => Logistic::new(kernel.clone()).fit(&data, &context()),
                false => Pca::new(kernel.clone()).components(2).fit(&data, &context()),
            };
            for model in [svm.fit(&data, &context()), third].map(Result::unwrap) {
                let encoded = model.preparation().map(|steps| steps.encode(&table).unwrap().0);
                let queries = encoded.unwrap_or_else(|| Form::Dense64.matrix(&x));
                assert_round_trip(&model, &queries);
                let copy = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
                let p = |model: &Model| model.probabilities(&queries, &context()).ok();
                assert_eq!((p(&copy), copy.preparation()), (p(&model), model.preparation()));
            }
        }
    }
}
