//! Columns are picked and matched by name.

use serde_json::json;

use crate::harness::{Folder, npy};

#[test]
fn a_plan_picks_its_columns_in_any_order_and_lists_the_others() {
    let folder = Folder::new();
    folder.write("x.csv", "age,weight\n30,70\n");
    folder.write("w.csv", "1\n100\n");
    folder.plan("x@w -e x=x.csv -p w=w.csv");
    folder.write("new.csv", "label, WEIGHT ,note,Age\n1,60,a,20\n0,80,7,40\n");
    assert_eq!(
        folder.request("x=new.csv", "-p w=w.csv", ""),
        "6020\n8040\n"
    );
    let report = folder.ok("encrypt plan x=new.csv --key secret -o x.ct");
    assert_eq!(report["left_out"], json!({ "x": ["label", "note"] }));

    folder.write("new.csv", "wieght,age\n60,20\n");
    let encrypting = "encrypt plan x=new.csv --key secret -o x.ct";
    folder.refused(encrypting, "no column `weight` (the nearest is `wieght`)");
    assert_eq!(
        folder.request("x=new.csv --by-position", "-p w=w.csv", ""),
        "2060\n"
    );
    folder.write("new.csv", "age,weight,AGE\n1,2,3\n");
    folder.refused(encrypting, "`age` stands for more than one column");
    folder.write("new.csv", "20,60\n");
    assert_eq!(folder.request("x=new.csv", "-p w=w.csv", ""), "6020\n");
}

#[test]
fn axes_that_meet_are_matched_by_name() {
    let folder = Folder::new();
    folder.write("x.csv", "age,weight,label\n30,70,1\n");
    folder.write("row.csv", "Weight,Age\n1,0\n");
    folder.write("labelled.csv", "feature,coefficient\nweight,1\nage,0\n");
    folder.write("other.csv", "p,q,r\n1,0,0\n");
    for (job, want) in [
        ("x@w.T -p w=row.csv", "70\n"),
        ("x@w -p w=row.csv --vector w", "70\n"),
        ("x*w -p w=row.csv", "age,weight\n0,70\n"),
        ("x@w -p w=labelled.csv", "coefficient\n70\n"),
        ("x@w -p w=labelled.csv --vector w", "70\n"),
        ("x@w.T -p w=other.csv", "30\n"),
        ("x@w.T -p w=row.csv --drop label --by-position", "30\n"),
    ] {
        assert_eq!(folder.run(&format!("{job} -e x=x.csv")), want, "{job}");
    }
    for (weights, cause) in [
        (
            "weight,ages\n1,0\n",
            "`x` has no column `ages` (the nearest is `age`)",
        ),
        (
            "weight,age,label,height\n1,0,0,1\n",
            "`x` has no column `height`",
        ),
    ] {
        folder.write("w.csv", weights);
        folder.refused("run x@w.T -e x=x.csv -p w=w.csv", cause);
    }
}

#[test]
fn an_axis_with_no_names_takes_those_that_it_meets() {
    let folder = Folder::new();
    folder.write("w.csv", "weight,age\n1,0\n");
    folder.write("x.csv", "age,weight\n30,70\n");
    folder.plan("x@w.T -e x=1x2:0..99 -p w=w.csv");
    assert_eq!(folder.request("x=x.csv", "-p w=w.csv", ""), "70\n");
    folder.write("x.csv", "p,q\n30,70\n");
    assert_eq!(folder.request("x=x.csv", "-p w=w.csv", ""), "30\n");

    // Each side keeps the order that it declared.
    folder.plan("x@w.T -e x=1x2:0..99:names=age,weight -p w=1x2:0..1:names=weight,age");
    folder.write("x.csv", "30,70\n");
    folder.write("w.csv", "1,0\n");
    assert_eq!(folder.request("x=x.csv", "-p w=w.csv", ""), "70\n");

    folder.plan("x@w -e x=1x2:0..99 -p w=2:0..1 --columns x:age,weight");
    folder.write("w.csv", ",0\nweight,1\nage,0\n");
    assert_eq!(folder.request("x=x.csv", "-p w=w.csv", ""), "70\n");
}

#[test]
fn an_unnamed_operand_between_two_orders_is_refused() {
    let folder = Folder::new();
    folder.write("x.csv", "a,b\n10,20\n");
    folder.write("m.csv", "b,a\n2,1\n");
    folder.write("w.npy", npy("|i1", false, "(2,)", &[1, 0]));
    let job = "(x-m)@w -e x=x.csv -p m=m.csv -p w=w.npy";
    folder.refused(&format!("run {job}"), "`w` has none of their names");
    assert_eq!(folder.run(&format!("{job} --columns b,a")), "18\n");
}

#[test]
fn a_secret_tables_names_reach_a_plan_only_by_a_declaration() {
    let folder = Folder::new();
    folder.write("x.csv", "id,\"mass, dry\",it's\n1,2,3\n");
    let output = folder
        .bare_command("plan x*2 -e x=x.csv -o plan")
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    let declaration = message
        .lines()
        .find_map(|line| line.strip_prefix("  -e "))
        .unwrap();
    let mut planning = folder.bare_command("plan x*2 -o plan -e");
    assert!(
        planning
            .args(shlex::split(declaration).unwrap())
            .output()
            .unwrap()
            .status
            .success(),
        "{message}"
    );
    folder.ok("keygen plan --secret secret --public public");
    folder.write("x.csv", "it's,\"mass, dry\"\n3,2\n");
    assert_eq!(
        folder.request("x=x.csv", "", ""),
        "\"mass, dry\",it's\n4,6\n"
    );

    folder.plan("x*2 -e x=x.csv --by-position");
    assert!(!folder.read("plan").windows(4).any(|bytes| bytes == b"mass"));
}

#[test]
fn columns_are_chosen_and_dropped_by_option() {
    let folder = Folder::new();
    folder.write("d.csv", "id,a,b,label,code\n7,1,2,10,x\n8,3,4,20,9\n");
    folder.write("w.csv", "b,a\n100,1\n");
    folder.write("bare.data", "5,1,2\n6,3,4\n");
    for (job, want) in [
        ("x*1 -e x=d.csv --drop label,code", "a,b\n1,2\n3,4\n"),
        ("x*1 -e x=d.csv --columns b,id", "b,id\n2,7\n4,8\n"),
        (
            "x@w.T-y -e x=d.csv -e y=d.csv -p w=w.csv --columns a,b --columns y:label",
            "label\n191\n383\n",
        ),
        ("x@w.T -e x=bare.data -p w=w.csv --drop x:1", "102\n304\n"),
    ] {
        assert_eq!(folder.run(job), want, "{job}");
    }
    for (options, cause) in [
        ("--drop label", "line 2, column 5 (`code`)"),
        (
            "--drop lable,code",
            "no column `lable` (the nearest is `label`)",
        ),
        ("--columns a,c", "no column `c`"),
        ("--columns a,A", "twice"),
    ] {
        folder.refused(&format!("run x*1 -e x=d.csv {options}"), cause);
    }
}

#[test]
fn ids_go_beside_the_result_and_nowhere_else() {
    let folder = Folder::new();
    folder.write("x.csv", "mrn,who,a\n007,\"Doe, Jane\",1\n008,=cmd(),2\n");
    assert_eq!(
        folder.run("x*2 -e x=x.csv --id mrn --id x:who"),
        "mrn,who,a\n007,\"Doe, Jane\",2\n008,'=cmd(),4\n"
    );
    folder.plan("sum(x,1) -e x=x.csv --drop mrn");
    assert_eq!(
        folder.request("x=x.csv", "", "--id x.csv:mrn"),
        "mrn,result\n007,1\n008,2\n"
    );
    for file in ["plan", "x.ct", "y.ct"] {
        assert!(!folder.read(file).windows(4).any(|bytes| bytes == b"Jane"));
    }

    folder.write("short.csv", "mrn\nP1\n");
    folder.write("y.csv", "mrn,a\n008,1\n007,2\n");
    let decrypting = "decrypt plan y.ct --secret secret";
    for (command, cause) in [
        (
            format!("{decrypting} -o z.csv --id short.csv:mrn"),
            "2 rows, but there are 1 ids",
        ),
        (
            format!("{decrypting} -o z.csv --id x.csv:whom"),
            "the nearest is `who`",
        ),
        (
            format!("{decrypting} -o z.npy --id x.csv:mrn"),
            "holds no ids",
        ),
        (
            format!("{decrypting} -o x.csv --id x.csv:mrn"),
            "also an input",
        ),
        ("run x.T@x -e x=x.csv --id who -o z.csv".into(), "no place"),
        (
            "run x-y -e x=x.csv -e y=y.csv --id mrn -o z.csv".into(),
            "different ids in row 0",
        ),
    ] {
        folder.refused(&command, cause);
    }
}
