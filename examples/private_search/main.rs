//! Searches sentence embeddings, while the server learns neither the query nor the matches.
//!
//! The server scores every document against an encrypted query, and the client ranks the scores.
//! The documents' embeddings are not hidden from the client.

mod embeddings;

use std::path::PathBuf;

use anyhow::Result;
use cipherblas::ndarray::Array1;
use cipherblas::{Ciphertext, Client, Job, Operand, Server};
use clap::Parser;

use embeddings::Embeddings;

const TOLERANCE: f64 = 0.0001;
const MATCHES_SHOWN: usize = 3;

/// Private search over embeddings. With no files, it searches random vectors.
#[derive(Parser)]
struct Args {
    /// A .npy file of floats, with one document in each row
    #[arg(requires = "queries")]
    documents: Option<PathBuf>,
    /// A .npy file of floats, with one query in each row
    queries: Option<PathBuf>,
    /// A text file with one line for each document
    #[arg(long, value_name = "FILE", requires = "documents")]
    document_names: Option<PathBuf>,
    /// A text file with one line for each query
    #[arg(long, value_name = "FILE", requires = "queries")]
    query_names: Option<PathBuf>,
}

/// Gives the best document for each query.
fn search(documents: &Embeddings, queries: &Embeddings) -> Result<Vec<usize>> {
    let (count, width) = documents.vectors.dim();

    // Declaring unit length tells the planner that no score is above 1, which shrinks messages.
    let plan = Job::new("documents @ query")?
        .plain(
            "documents",
            Operand::real([count, width], -1.0..=1.0).norm(1.0),
        )
        .encrypted("query", Operand::real([width], -1.0..=1.0).norm(1.0))
        .tolerance(TOLERANCE)
        .plan()?;
    println!("{plan}\n");

    let server = Server::builder(&plan)
        .plain("documents", &documents.vectors)?
        .prepare()?;
    let client = Client::generate(&plan)?;

    let mut best = Vec::new();
    for (query, name) in queries.vectors.outer_iter().zip(&queries.names) {
        let request = client.encrypt("query", &query)?;
        let reply = server.eval(client.public_keys(), [&request])?;
        let scores: Array1<f64> = client.decrypt(&reply)?;

        let mut ranking: Vec<usize> = (0..count).collect();
        ranking.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
        println!(
            "{name} ({} bytes sent, {} received)",
            size(&request)?,
            size(&reply)?
        );
        for &document in ranking.iter().take(MATCHES_SHOWN) {
            println!("  {:.4}  {}", scores[document], documents.names[document]);
        }
        best.push(ranking[0]);

        let errors = scores - documents.vectors.dot(&query);
        assert!(errors.iter().all(|error| error.abs() <= plan.error_bound()));
    }
    println!(
        "\nAll {} scores are within {TOLERANCE} of the plain ones.",
        count * best.len()
    );
    Ok(best)
}

fn size(ciphertext: &Ciphertext) -> Result<usize> {
    let mut bytes = Vec::new();
    ciphertext.write_to(&mut bytes)?;
    Ok(bytes.len())
}

fn search_random_vectors() -> Result<()> {
    let planted = 2718;
    println!("No files given: searching random unit vectors for one near document {planted}.\n");
    let documents = Embeddings::random(4096, 384)?;
    assert_eq!(
        search(&documents, &documents.query_near(planted)?)?,
        [planted]
    );
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    let Some((documents, queries)) = args.documents.zip(args.queries) else {
        return search_random_vectors();
    };
    let documents = Embeddings::load(&documents, args.document_names.as_deref(), "document")?;
    let queries = Embeddings::load(&queries, args.query_names.as_deref(), "query")?;
    search(&documents, &queries).map(drop)
}

#[test]
fn finds_the_planted_neighbour() -> Result<()> {
    search_random_vectors()
}
