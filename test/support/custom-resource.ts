import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Sends the stack's clean-up what CloudFormation would, and gives the answer that CloudFormation would get. */
export async function notifyCleanup(stack, RequestType) {
  const [{ ServiceToken, ...ResourceProperties }] = stack.template.all("Custom::BerthCleanup");
  let answer;
  const server = createServer(async (request, response) => {
    answer = await json(request);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const ResponseURL = `http://127.0.0.1:${server.address().port}`;
  await stack.invoke(ServiceToken, { RequestType, ResourceProperties, ResponseURL });
  server.close();
  return answer;
}
