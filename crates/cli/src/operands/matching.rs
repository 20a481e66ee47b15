//! Puts the columns of tables that meet into one order, by their names.

use anyhow::{Error, Result, anyhow, bail};
use cipherblas::Plan;
use cipherblas_formula::language::Formula;
use cipherblas_formula::meetings::OperandAxis;
use cipherblas_formula::names::{Unmatched, are_equal, overlap, places};

use super::given::{Content, Given, meetings};
use crate::console;

/// An axis with names.
struct Member {
    axis: OperandAxis,
    names: Vec<String>,
    /// Whether they are the labels of a sheet's rows.
    are_labels: bool,
}

/// Matches all named axes that meet. Those that the `plan` has names for have been picked by them already.
pub fn match_by_name(formula: &Formula, operands: &mut [Given], plan: Option<&Plan>) -> Result<()> {
    // The planner refuses operands that do not suit the formula, and points at the place.
    let Some(meetings) = meetings(formula, operands) else {
        return Ok(());
    };
    for group in meetings.groups() {
        let is_planned = |axis: &OperandAxis| {
            plan.is_some_and(|plan| {
                plan.names_along(operands[axis.operand].name, axis.axis)
                    .is_some()
            })
        };
        if group.iter().any(is_planned) {
            continue;
        }
        for family in families(&group, operands)? {
            let moved = match_family(&family, operands)?;
            if let Some([one, other]) = moved.filter(|_| meetings.is_placed(group[0])) {
                bail!(
                    "`{}` and `{}` have their columns in different orders, and the formula goes by their places; put both in one order, as with --columns",
                    operands[one].name,
                    operands[other].name
                );
            }
            let is_outside =
                |axis: &&OperandAxis| family.iter().all(|member| member.axis != **axis);
            if let Some((pair, third)) = moved.zip(group.iter().find(is_outside)) {
                let [one, other, third] =
                    [pair[0], pair[1], third.operand].map(|index| operands[index].name);
                bail!(
                    "`{one}` and `{other}` have their columns in different orders, and `{third}` has none of their names, so it could be in either; give it those names, or pass them in its order to --columns"
                );
            }
        }
    }
    Ok(())
}

/// The named axes of a group, in sets that share names.
fn families(group: &[OperandAxis], operands: &[Given]) -> Result<Vec<Vec<Member>>> {
    let mut families = Vec::<Vec<Member>>::new();
    let mut unnamed = Vec::new();
    for &axis in group {
        let given = &operands[axis.operand];
        let names = given.names();
        if names.is_empty() || axis.axis + 1 != given.shape().len() {
            unnamed.push(axis);
            continue;
        }
        let family = families
            .iter()
            .position(|family| overlap(&family[0].names, &names));
        let member = Member {
            axis,
            names,
            are_labels: false,
        };
        match family {
            Some(family) => families[family].push(member),
            None => families.push(vec![member]),
        }
    }
    // A column of text names the rows only if it has the names of columns that they meet.
    for axis in unnamed {
        let source = operands[axis.operand].source();
        let Some(frame) = source
            .filter(|source| source.row_axis() == Some(axis.axis))
            .and_then(|source| source.frame())
        else {
            continue;
        };
        for family in &mut families {
            if let Some(names) = frame.labels(|labels| overlap(&family[0].names, labels))? {
                family.push(Member {
                    axis,
                    names,
                    are_labels: true,
                });
                break;
            }
        }
    }
    Ok(families)
}

/// Gives all members one list of names. Returns two operands whose orders differed, if any did.
///
/// A secret table may have more columns than the plain operands that it meets, as an export does beside
/// a model. Any other difference would drop a weight or a value in silence, and is refused.
fn match_family(family: &[Member], operands: &mut [Given]) -> Result<Option<[usize; 2]>> {
    let is_table = |member: &&Member| operands[member.axis.operand].source().is_some();
    let leader = family
        .iter()
        .find(|member| !is_table(member))
        .unwrap_or(&family[0]);
    let model = family
        .iter()
        .find(|member| !operands[member.axis.operand].encrypted);
    let may_have_more = |member: &Member, operands: &[Given]| {
        let given = &operands[member.axis.operand];
        model.is_some() && given.encrypted && given.source().is_some() && !member.are_labels
    };
    let refusal = |cause: Unmatched,
                   lacking: &Member,
                   other: &Member,
                   operands: &[Given]|
     -> Error {
        let [lacking_name, other_name] =
            [lacking, other].map(|member| operands[member.axis.operand].name);
        let line = if lacking.are_labels { "row" } else { "column" };
        anyhow!(
            "{}, but meets `{other_name}`, which has; correct the name, choose columns with --columns or --drop, or pass --by-position",
            cause.explain(&format!("`{lacking_name}`"), line)
        )
    };

    let mut wanted = leader.names.clone();
    if let Some(model) = model
        .filter(|model| may_have_more(leader, operands) && !are_equal(&leader.names, &model.names))
    {
        let frame = operands[leader.axis.operand]
            .source()
            .and_then(|source| source.frame());
        let available = frame
            .map(|frame| frame.available_names())
            .unwrap_or_default();
        let own = if places(&model.names, &leader.names).is_ok() {
            &leader.names
        } else {
            &available
        };
        let mut found =
            places(&model.names, own).map_err(|cause| refusal(cause, leader, model, operands))?;
        found.sort_unstable();
        wanted = found.into_iter().map(|place| own[place].clone()).collect();
    }

    let mut moved = None;
    for member in family {
        if !may_have_more(member, operands) {
            places(&member.names, &wanted)
                .map_err(|cause| refusal(cause, leader, member, operands))?;
        }
        let has_moved = reorder(member, &wanted, &mut operands[member.axis.operand].content);
        if has_moved.map_err(|cause| refusal(cause, member, leader, operands))? {
            let given = &operands[member.axis.operand];
            if matches!(given.content, Content::Encrypted { .. }) {
                bail!(
                    "`{}` and `{}` were encrypted with their columns in different orders; encrypt one again, or pass --by-position",
                    operands[leader.axis.operand].name,
                    given.name
                );
            }
            moved = Some([leader.axis.operand, member.axis.operand]);
        }
    }
    Ok(moved)
}

/// Gives a table the `wanted` names, and tells whether its own were in another order. The library moves the
/// columns of a declaration.
fn reorder(member: &Member, wanted: &[String], content: &mut Content) -> Result<bool, Unmatched> {
    if let Content::Table(source) = content
        && let Some(frame) = source.frame_mut().filter(|_| !member.are_labels)
    {
        return frame.pick(wanted);
    }
    let found = places(wanted, &member.names)?;
    let has_moved = !found.is_sorted();
    if let Content::Table(source) = content {
        source.pick_rows(found, &member.names, &mut console::note);
    }
    Ok(has_moved)
}
