//! A client for JavaScript. It holds the secret key, and deals only in bytes and numbers. `ask.mjs` does the HTTP.

#![cfg(target_arch = "wasm32")]

use cipherblas_runtime::{Ciphertext, Plan, row_major};
use wasm_bindgen::prelude::*;

/// The holder of a secret key.
#[wasm_bindgen]
#[derive(Debug)]
pub struct Client(cipherblas_runtime::Client);

/// A decrypted result.
#[wasm_bindgen(getter_with_clone)]
#[derive(Debug)]
pub struct Table {
    /// The entries, row after row.
    pub values: Vec<f64>,
    /// The length of each axis.
    pub shape: Vec<usize>,
}

#[wasm_bindgen]
impl Client {
    /// Checks a plan's file, and makes keys for it.
    ///
    /// # Errors
    ///
    /// It refuses a plan that is damaged, or whose error may pass `tolerance`.
    #[wasm_bindgen(constructor)]
    pub fn new(plan: &[u8], tolerance: f64) -> Result<Self, JsError> {
        let plan = Plan::from_bytes(plan)?.require_tolerance(tolerance)?;
        Ok(Self(cipherblas_runtime::Client::generate(&plan)?))
    }

    /// The file of the keys to give to the service.
    #[wasm_bindgen(js_name = publicKeys)]
    pub fn public_keys(&self) -> Vec<u8> {
        self.0.public_keys().to_bytes()
    }

    /// Encrypts the operand `name`, whose `values` come row after row.
    ///
    /// # Errors
    ///
    /// It refuses data outside the plan's shape or bounds.
    pub fn encrypt(&self, name: &str, values: &[f64], shape: &[usize]) -> Result<Vec<u8>, JsError> {
        let operand = row_major(values, shape)?;
        Ok(self.0.encrypt(name, &operand)?.to_bytes())
    }

    /// Decrypts the service's reply.
    ///
    /// # Errors
    ///
    /// It refuses a reply that is damaged, or of another plan or key.
    pub fn decrypt(&self, reply: &[u8]) -> Result<Table, JsError> {
        let reply = Ciphertext::from_bytes(self.0.plan(), reply)?;
        let (values, shape) = self.0.decrypt_vec(&reply)?;
        Ok(Table { values, shape })
    }
}
