import { ContractStore } from "../../../engine/contracts/store/store.js";
import { createPendingRevision } from "../../unit/contracts/support.js";

// Accepts revisions until it is killed, and prints the id of each once it is stored.
const store = new ContractStore(process.argv[2]);
for (let round = 0; ; round++)
  console.log((await store.accept(createPendingRevision(`${process.pid} ${round}`), "Test")).id);
