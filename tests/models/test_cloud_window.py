from PySide6.QtWidgets import QDialog

from desktop_agent.models.cloud.providers import find_provider
from desktop_agent.ui.approval.dialog import ApprovalDialog
from tests.support.fake_cloud import build_text_reply
from tests.ui.conftest import drive  # noqa: F401


def test_window_asks_before_sending_and_offers_key_remedy(remote_providers, drive):  # noqa: F811
    remote_providers.replies = [(401, "wrong"), build_text_reply("Hello")]

    async def run_scenario(user):
        await user.wait_until(lambda: user.window.app_state.capabilities)
        user.send_message("hi")
        await user.wait_for_widget(ApprovalDialog)
        assert remote_providers.requests == []
        await user.click("Allow")
        await user.wait_until_idle()
        await user.click("Check the key…")
        (await user.wait_for_widget(QDialog)).reject()
        find_provider("openai").save_key("right-key")
        await user.click("Try again")
        await user.wait_until(lambda: any(text == "Hello" for _, text in user.items))
        await user.wait_until_idle()

    drive(run_scenario, model="gpt-4o")
    assert "Bearer right-key" in remote_providers.requests[-1][2].values()
