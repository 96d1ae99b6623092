import { dockerBed } from "../support/docker-bed.ts";
import { describeInBed } from "../support/in-bed.ts";
import { runtimeContract } from "./runtime-contract.ts";

describeInBed("the docker runtime", () => runtimeContract(dockerBed()));
