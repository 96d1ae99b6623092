import { AsyncLocalStorage } from "node:async_hooks";

/**
 * Has `fault` strike the function that makes the first write to the table for which `isWanted(key, item)` holds. A deletion
 * has no `item`. The fault strikes at its next chance after that write, and strikes no other function that is running.
 */
export function strikeAfterWrite(world, fault, isWanted) {
  const strike = { hasCome: false };
  const invocations = new AsyncLocalStorage();
  const invoke = world.lambda.invoke.bind(world.lambda);
  world.lambda.invoke = (name, handler) => invoke(name, (services) => invocations.run({}, () => handler(services)));

  const serve = world.table.serve.bind(world.table);
  world.table.serve = (request) => {
    const result = serve(request);
    const invocation = invocations.getStore();
    const isWrite = !request.IndexName && !request.ConsistentRead;
    if (!strike.hasCome && invocation && isWrite && isWanted((request.Key ?? request.Item).pk, request.Item)) {
      strike.hasCome = true;
      invocation.fault = fault;
    }
    return result;
  };

  const strikes = world.faults.strikes.bind(world.faults);
  world.faults.strikes = (name) => {
    const invocation = invocations.getStore();
    if (invocation?.fault !== name) return strikes(name);
    invocation.fault = undefined;
    return true;
  };
  return strike;
}
