//! A plan, and what it says about itself.

use std::path::PathBuf;

use cipherblas::{Error, Security};
use pyo3::prelude::*;

use crate::arrays::{NewArray, Values};
use crate::errors::raised;
use crate::files::{Source, open_unbuffered, store};
use crate::limits::Limits;
use crate::threads::Threads;

/// A checked plan, with what its holder has accepted of it.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Plan(pub cipherblas::Plan);

#[derive(IntoPyObject)]
pub struct PlanFacts {
    formula: String,
    fingerprint: String,
    method: String,
    scheme: String,
    ring_degree: Option<usize>,
    log_q: Option<u32>,
    security_bits: u32,
    error_bound: f64,
    measured_error: Option<f64>,
    measured_tolerance: Option<f64>,
    bootstraps: u64,
    counted_values: Option<u64>,
    is_exact: bool,
    protects_replies: bool,
    protects_results: bool,
    shows_more_than_results: bool,
    hides_plain: bool,
    shareable: bool,
    uses_kept_data: bool,
    keeps_results: bool,
    sums_kept_rows: bool,
    terms: Option<u64>,
    /// The bytes of the keys, the input and the output.
    sizes: [u64; 3],
    operands: Vec<OperandFacts>,
    reply_names: Vec<String>,
    /// For each result, whether its columns are those of the first reply.
    has_reply_columns: Vec<bool>,
    index: Option<IndexFacts>,
    warnings: Vec<String>,
}

#[derive(IntoPyObject)]
struct OperandFacts {
    name: String,
    shape: Vec<usize>,
    is_encrypted: bool,
    is_row_wise: bool,
    /// Whether its columns are those of the first reply.
    names_reply: bool,
    column_names: Vec<String>,
    row_names: Vec<String>,
}

/// The plain tables of a search, which may come in shards.
#[derive(IntoPyObject)]
struct IndexFacts {
    operands: Vec<String>,
    capacity: usize,
    /// For each result, the axis that has a place for each row of the index, if one has.
    axes: Vec<Option<usize>>,
}

/// What a side demands of a plan, and which risks it accepts.
#[derive(FromPyObject)]
pub struct Terms {
    security: u32,
    /// It is 0 for an exact result.
    tolerance: Option<f64>,
    measured_tolerance: Option<f64>,
    share_result: bool,
    hide_plain: bool,
    private_result: bool,
    public_plain: bool,
    client_steps: bool,
}

#[pymethods]
impl Plan {
    #[staticmethod]
    fn read(py: Python<'_>, source: Source, limits: Limits, threads: &Threads) -> PyResult<Self> {
        threads.run(py, move |_| {
            let plan = source.read(|reader| cipherblas::Plan::read_within(reader, limits.0));
            plan.map(Self)
        })
    }

    #[staticmethod]
    fn read_from_secret_key(
        py: Python<'_>,
        path: PathBuf,
        limits: Limits,
        threads: &Threads,
    ) -> PyResult<Self> {
        threads.run(py, move |_| {
            cipherblas::Plan::read_from_secret_key(open_unbuffered(&path)?, limits.0).map(Self)
        })
    }

    fn write(&self, py: Python<'_>, path: Option<PathBuf>, threads: &Threads) -> PyResult<Vec<u8>> {
        let plan = self.0.clone();
        threads.run(py, move |_| store(path, |writer| plan.write_to(writer)))
    }

    fn on_terms(&self, terms: Terms) -> PyResult<Self> {
        on_terms(self.0.clone(), &terms).map(Self).map_err(raised)
    }

    fn check_for_server(&self) -> PyResult<()> {
        self.0.check_for_server().map_err(raised)
    }

    fn summary(&self) -> String {
        self.0.to_string()
    }

    fn facts(&self) -> PlanFacts {
        let plan = &self.0;
        let sizes = plan.sizes();
        let stages = &plan.source().stages;
        PlanFacts {
            formula: plan.formula().into(),
            fingerprint: plan.fingerprint().to_string(),
            method: plan.method().to_string(),
            scheme: plan.scheme().to_string(),
            ring_degree: plan.ring_degree(),
            log_q: plan.log_q(),
            security_bits: plan.security().bits(),
            error_bound: plan.error_bound(),
            measured_error: plan.measured_error(),
            measured_tolerance: plan.measured_tolerance(),
            bootstraps: plan.bootstraps(),
            counted_values: plan.counted_values(),
            is_exact: plan.is_exact(),
            protects_replies: plan.protects_replies(),
            protects_results: plan.protects_results(),
            shows_more_than_results: plan.shows_more_than_results(),
            hides_plain: plan.hides_plain(),
            shareable: plan.is_shareable(),
            uses_kept_data: plan.uses_kept_data(),
            keeps_results: plan.keeps_results(),
            sums_kept_rows: plan.sums_kept_rows(),
            terms: plan.terms(),
            sizes: [sizes.keys, sizes.input, sizes.output],
            operands: operand_facts(plan),
            reply_names: plan.reply_names().unwrap_or_default().into(),
            has_reply_columns: (0..plan.results())
                .map(|result| stages.has_reply_columns(result))
                .collect(),
            index: index_facts(plan),
            warnings: plan.warnings().iter().map(ToString::to_string).collect(),
        }
    }

    fn error_bounds(&self) -> NewArray {
        NewArray::Real(self.0.error_bounds())
    }

    fn input_warnings(&self, name: &str, shape: Vec<usize>) -> Vec<String> {
        let warnings = self.0.input_warnings(name, &shape);
        warnings.iter().map(ToString::to_string).collect()
    }

    /// The estimated bytes to make keys, to encrypt, to evaluate and to decrypt, with this many `rows` at a time.
    fn memory(&self, rows: Option<usize>) -> PyResult<[u64; 4]> {
        let memory = self.0.memory(rows).map_err(raised)?;
        Ok([memory.keygen, memory.encrypt, memory.eval, memory.decrypt])
    }

    fn select_columns(&self, name: &str, header: Vec<String>) -> PyResult<Vec<usize>> {
        let selection = self.0.select_columns(name, &header).map_err(raised)?;
        Ok(selection.places().into())
    }

    fn select_rows(&self, name: &str, labels: Vec<String>) -> PyResult<Vec<usize>> {
        let selection = self.0.select_rows(name, &labels).map_err(raised)?;
        Ok(selection.places().into())
    }

    /// The `values` of the operand `name`, as encrypting clips them.
    fn clip(&self, name: &str, mut values: Values) -> PyResult<NewArray> {
        let source = self.0.source();
        let operand = source.statement.find(name).map_err(raised)?;
        source
            .check_shape(operand, values.0.shape())
            .map_err(raised)?;
        source.given_bounds(operand).clip(values.0.view_mut());
        Ok(NewArray::Real(values.0))
    }
}

fn on_terms(mut plan: cipherblas::Plan, terms: &Terms) -> cipherblas::Result<cipherblas::Plan> {
    let level = Security::from_bits(terms.security)
        .ok_or_else(|| Error::Invalid("`security` takes 128, 192 or 256".into()))?;
    plan = plan.require_security(level)?;
    if let Some(tolerance) = terms.tolerance {
        plan = plan.require_tolerance(tolerance)?;
    }
    if let Some(tolerance) = terms.measured_tolerance {
        plan = plan.accept_measured_tolerance(tolerance)?;
    }
    if terms.share_result {
        plan = plan.require_shareable()?;
    }
    if terms.hide_plain {
        plan = plan.require_hidden_plain()?;
    }
    if terms.private_result {
        plan = plan.accept_private_result();
    }
    if terms.public_plain {
        plan = plan.accept_public_plain();
    }
    if terms.client_steps {
        plan = plan.accept_client_steps();
    }
    Ok(plan)
}

fn operand_facts(plan: &cipherblas::Plan) -> Vec<OperandFacts> {
    let operands = plan.source().statement.operands.iter();
    let facts = operands.map(|declared| {
        let name = &declared.name;
        OperandFacts {
            name: name.clone(),
            shape: declared.bounds.shape.clone(),
            is_encrypted: declared.encrypted,
            is_row_wise: plan.is_row_wise(name),
            names_reply: plan.column_sources().any(|source| source == name),
            column_names: plan.column_names(name).unwrap_or_default().into(),
            row_names: plan.row_names(name).unwrap_or_default().into(),
        }
    });
    facts.collect()
}

fn index_facts(plan: &cipherblas::Plan) -> Option<IndexFacts> {
    let source = plan.source();
    let index = source.index.as_ref()?;
    let axes = match &source.stages.closing {
        Some(closing) => closing.skeleton.course(&[(0, index.axis)]).ends,
        None => vec![Some(index.axis)],
    };
    let operands = index.operands.iter();
    Some(IndexFacts {
        operands: operands
            .map(|&operand| source.operand(operand).name.clone())
            .collect(),
        capacity: index.capacity,
        axes,
    })
}
