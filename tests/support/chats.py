from desktop_agent.core.events import FinalAnswerEvent, UserEvent
from desktop_agent.core.messages import Message, Usage


def save_chat(data, session, directory, turns):
    """Store a chat of (request, answer) pairs, without running it."""
    sessions = data.sessions
    with sessions._database.transaction():
        sessions.start_session(session, turns[0][0], str(directory))
        for request, answer in turns:
            sessions.append(session, [], [UserEvent(request)], Usage())
            messages = [Message("user", request), Message("assistant", answer)]
            sessions.append(session, messages, [FinalAnswerEvent(answer)], Usage(1, 1))
