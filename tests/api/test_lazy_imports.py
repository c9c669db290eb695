import subprocess
import sys


def test_creating_an_agent_imports_no_document_tools(directory):
    code = (
        "import sys, desktop_agent\n"
        "with desktop_agent.Agent(workspace=sys.argv[1]):\n"
        "    print('desktop_agent.tools.office' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code, directory], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "False"
