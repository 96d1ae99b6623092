// Parameter Store.
import { ParameterNotFound } from "@aws-sdk/client-ssm";
import { awsError } from "./errors.ts";

const NAMES_IN_ONE_READ = 10;

export class SimulatedParameters {
  values = new Map();
  #writtenAt = new Map();

  constructor(world) {
    this.world = world;
  }

  apiOf(operation) {
    return operation.startsWith("Get") ? "Parameter Store reads" : "Parameter Store writes";
  }

  GetParameter({ Name }) {
    if (!this.values.has(Name)) throw new ParameterNotFound({ message: Name, $metadata: {} });
    return { Parameter: { Name, Value: this.values.get(Name) } };
  }

  GetParameters({ Names }) {
    if (Names.length === 0 || Names.length > NAMES_IN_ONE_READ) throw awsError("ValidationException");
    const found = Names.filter((name) => this.values.has(name)).toSorted();
    return {
      Parameters: found.map((Name) => ({ Name, Value: this.values.get(Name) })),
      InvalidParameters: Names.filter((name) => !this.values.has(name)),
    };
  }

  GetParametersByPath({ Path }) {
    const names = [...this.values.keys()].filter((name) => name.startsWith(`${Path}/`));
    return { Parameters: names.map((Name) => ({ Name, LastModifiedDate: new Date(this.#writtenAt.get(Name)) })) };
  }

  PutParameter({ Name, Value }) {
    this.#writtenAt.set(Name, this.world.time.now());
    this.values.set(Name, Value);
  }

  DeleteParameter(input) {
    this.values.delete(this.GetParameter(input).Parameter.Name);
  }
}
