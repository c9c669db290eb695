import sys

from smolagents import CodeAgent, LiteLLMModel

model, task = sys.argv[1:]
llm = LiteLLMModel(model_id=f"ollama_chat/{model}", num_ctx=8192, temperature=0)
agent = CodeAgent(
    tools=[],
    model=llm,
    additional_authorized_imports=["*"],
    verbosity_level=-1,
    max_steps=8,
    executor_kwargs={"additional_functions": {"open": open}},
)
print(agent.run(task + "\nThe files are in the current directory."))
