"""moto on loopback, with its own Step Functions engine, and with Lambda functions run by the test at RUNNER_URL."""

import copy
import json
import os
import urllib.request

import moto.stepfunctions.models as simple_states
from moto.awslambda.models import LambdaFunction
from moto.core.config import default_user_config
from moto.server import main
from moto.stepfunctions.parser.models import stepfunctions_parser_backends


def invoke_in_test(function, event=None):
    call = {"name": function.function_name, "variables": function.environment_vars, "event": event}
    with urllib.request.urlopen(os.environ["RUNNER_URL"], json.dumps(call).encode()) as answer:
        result = json.load(answer)
    return json.dumps(result.get("payload")), result["failed"], ""


LambdaFunction._invoke_lambda = invoke_in_test
default_user_config["stepfunctions"]["execute_state_machine"] = True
# CloudFormation would otherwise put the machine in the backend that runs nothing.
simple_states.stepfunctions_backends = stepfunctions_parser_backends
# Each execution copies its machine, along with the locks of the executions before it.
simple_states.StateMachine.__deepcopy__ = lambda machine, _: copy.copy(machine)

main(["-H", "127.0.0.1", "-p", os.environ["MOTO_PORT"]])
