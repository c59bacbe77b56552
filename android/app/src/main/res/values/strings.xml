<?xml version="1.0" encoding="utf-8"?>
<resources>
    <string name="app_name" translatable="false">sayso</string>
    <string name="back">Back</string>
    <string name="done">Done</string>
    <string name="joined" translatable="false">%1$s · %2$s</string>
    <string name="just_now">Just now</string>
    <string name="open_settings">Open settings</string>

    <!-- Home -->
    <string name="inbox">Inbox</string>
    <string name="history">History</string>
    <string name="sessions">Sessions</string>
    <string name="notices">Notices</string>
    <string name="hosts">Hosts</string>
    <string name="tab_with_count">%1$s (%2$d)</string>
    <string name="welcome_title">Your agents ask. You say so.</string>
    <string name="welcome_body">Pair this phone with your computer. A risky call then waits here until you approve it.</string>
    <string name="inbox_empty_title">Nothing is waiting</string>
    <string name="inbox_empty_body">When an agent needs your approval, the request appears here.</string>
    <string name="inbox_unknown_title">Not every host is connected</string>
    <string name="inbox_unknown_body">A request may be waiting that this phone cannot see yet.</string>
    <string name="history_empty_title">No history yet</string>
    <string name="history_empty_body">Requests that have ended are listed here. The full record is on the host.</string>
    <string name="sessions_empty_title">No sessions</string>
    <string name="sessions_empty_body">The agents on your connected hosts appear here, with what each is doing.</string>
    <string name="notices_empty_title">No notices</string>
    <string name="notices_empty_body">A host tells you here when an agent has finished or is stuck, or a device is paired.</string>
    <string name="cannot_start_title">sayso cannot open its data</string>
    <string name="destructive">Destructive</string>
    <string name="time_left">Time left</string>
    <string name="notifications_off">Notifications are off, so you will miss requests while the app is closed.</string>
    <string name="battery_limited">Android may cut the link while the phone sleeps.</string>
    <string name="stay_connected">Let sayso stay connected</string>
    <string name="no_settings_page">This phone has no link to that page. Look for it in the Settings app.</string>
    <string name="host_down">%1$s is not connected. Its requests cannot reach you.</string>
    <string name="see_why">See why</string>
    <string name="read_notice">Read the notice</string>

    <!-- Hosts -->
    <string name="connecting">Connecting</string>
    <string name="connected_direct">Direct</string>
    <string name="connected_relayed">Relayed</string>
    <string name="offline">Offline</string>
    <string name="revoked">Revoked</string>
    <string name="revoked_detail">The host revoked this phone. Pair again to approve its requests.</string>
    <string name="fingerprint">Fingerprint</string>
    <string name="keys_hardware">This phone is device %1$s, with the fingerprint %2$s. Its keys are in secure hardware.</string>
    <string name="keys_software">This phone is device %1$s, with the fingerprint %2$s. Its keys are not in secure hardware.</string>
    <string name="reach_anywhere">Reachable from any network, through its rendezvous.</string>
    <string name="reach_local">Reachable only on its own network or VPN.</string>
    <string name="retry">Try now</string>
    <string name="pair_again">Pair again</string>
    <string name="unpair">Unpair</string>
    <string name="unpair_title">Unpair from %1$s?</string>
    <string name="unpair_body">This deletes the keys and the history for this host. Also run “sayso devices revoke %1$s” there, or it will go on waiting for this phone.</string>

    <!-- Sessions -->
    <string name="away_from">Away from %1$s</string>
    <string name="away_detail">While you are away, requests ring at once, and a session tells you when it stops.</string>
    <string name="unread_count">%1$d new</string>
    <string name="session">Session</string>
    <string name="session_unknown">The host does not list this session now.</string>
    <string name="recent_activity">Recent activity</string>
    <string name="last_prompt">Your last prompt</string>
    <string name="last_message">Its last message</string>
    <string name="conversation">Conversation</string>
    <string name="reply_hint">Tell it what to do next</string>
    <string name="send">Send</string>

    <!-- Pairing -->
    <string name="pair_a_host">Pair a computer</string>
    <string name="pair_step_run">On the computer where your agent runs, type:</string>
    <string name="pair_command" translatable="false">sayso pair</string>
    <string name="pair_step_scan">Then scan the code that it draws.</string>
    <string name="scan">Scan the code</string>
    <string name="pair_or_paste">Or paste the link</string>
    <string name="link_hint" translatable="false">sayso://pair?…</string>
    <string name="next">Continue</string>
    <string name="not_a_pairing_link">That is not a pairing link. Run “sayso pair” to get one.</string>
    <string name="pair_with">Pair with %1$s?</string>
    <string name="pair_compare">Go on only if you have just run “sayso pair” there, and it shows this fingerprint.</string>
    <string name="device_name">Name of this phone</string>
    <string name="pair">Pair</string>
    <string name="pairing">Pairing…</string>
    <string name="pairing_waits">Approve this phone on a device that is already paired. It must show this fingerprint.</string>
    <string name="viewfinder">Camera view</string>
    <string name="scan_hint">Point the camera at the code in your terminal.</string>
    <string name="camera_refused">sayso may not use the camera. Allow it in settings, or go back and paste the link.</string>
    <string name="camera_failed">The camera is not available. Go back and paste the link.</string>

    <!-- Confirm -->
    <string name="request">Request</string>
    <string name="searching">Looking for the request…</string>
    <string name="not_found">Request not found</string>
    <string name="not_found_detail">It has ended, or its host cannot be reached.</string>
    <string name="ask_shell">Run this command?</string>
    <string name="ask_write">Write this file?</string>
    <string name="ask_edit">Make this change?</string>
    <string name="ask_plan">Follow this plan?</string>
    <string name="ask_questions">The agent asks</string>
    <string name="ask_pairing">Pair another device?</string>
    <string name="ask_other">Allow this call?</string>
    <string name="fact_asker">From</string>
    <string name="fact_host">Host</string>
    <string name="fact_agent">Agent</string>
    <string name="fact_project">Project</string>
    <string name="fact_tool">Tool</string>
    <string name="asked_because">Asked because</string>
    <string name="row_added">Added: %1$s</string>
    <string name="row_removed">Removed: %1$s</string>
    <string name="row_destructive">Destructive: %1$s</string>
    <string name="choose_one">Choose one</string>
    <string name="choose_any">Choose any</string>
    <string name="own_words">Write your own answer…</string>
    <string name="own_answer">Your answer</string>
    <string name="own_answer_given">Your answer: %1$s</string>
    <plurals name="read_on">
        <item quantity="one">%1$,d more line to read before you can approve ↓</item>
        <item quantity="other">%1$,d more lines to read before you can approve ↓</item>
    </plurals>
    <string name="approve">Approve</string>
    <string name="approve_once">Approve once</string>
    <string name="send_answers">Send answers</string>
    <string name="approve_session">Approve for session…</string>
    <string name="session_title">For the rest of this session, allow</string>
    <string name="approve_always">Always allow here…</string>
    <string name="always_title">Always allow here</string>
    <string name="always_detail">The host adds this to its config. It holds until you remove it there.\n\n%1$s</string>
    <string name="deny">Deny</string>
    <string name="deny_with_reason">Deny with a reason…</string>
    <string name="reason_title">Tell the agent why</string>
    <string name="link_down">The host is not connected. Your answer is sent only if the link comes back soon.</string>
    <string name="sending">Sending…</string>
    <string name="sending_detail">Waiting for the host to confirm.</string>
    <string name="allowed">Approved</string>
    <string name="denied">Denied</string>
    <string name="allowed_elsewhere">Approved elsewhere</string>
    <string name="denied_elsewhere">Denied elsewhere</string>
    <string name="answered_elsewhere">Answered elsewhere</string>
    <string name="expired">Expired</string>
    <string name="withdrawn">Withdrawn</string>
    <string name="no_longer_waiting">No longer waiting</string>
    <string name="ran_anyway">The call ran all the same: it was allowed in the agent’s own dialog first.</string>

    <!-- Keys -->
    <string name="prompt_title">Approve this</string>
    <string name="no_lock_title">Set up a screen lock</string>
    <string name="no_lock_body">sayso signs a destructive approval or a reply only after your fingerprint, face or PIN. Set one up, then try again.</string>
    <string name="invalidated_title">Pair this phone again</string>
    <string name="invalidated_body">Android destroyed the approval key, because a fingerprint, a face or the screen lock changed. You can still deny.\n\nOn the host, run “sayso devices revoke %1$s” and then “sayso pair”.</string>
    <string name="key_failed">The phone’s key store failed: %1$s</string>
    <string name="not_read">Read the whole request first.</string>
    <string name="not_waiting">That request is no longer waiting.</string>

    <!-- Notifications -->
    <string name="channel_requests">Requests</string>
    <string name="channel_news">Notices and messages</string>
    <string name="channel_link">Connection</string>
    <string name="request_hidden">An agent is waiting for you</string>
    <string name="news_hidden">There is a new message</string>
    <string name="not_denied">Not denied: the request has ended, or its host cannot be reached.</string>
    <string name="link_refused_title">Requests cannot reach you</string>
    <string name="link_refused_body">Android stopped sayso in the background. Tap to reconnect.</string>
    <string name="link_status">Hosts connected: %1$d of %2$d</string>
</resources>
