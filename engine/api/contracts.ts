export { acceptContract, createContract, lockTestSuite } from "../contracts/definition/accept-contract.js";
export { runGate } from "../contracts/gate.js";
export { verifyContract } from "../contracts/verify.js";
