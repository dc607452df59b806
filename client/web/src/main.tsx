// One bundle serves both: a report is the page with its replies written into the file.
import { render } from "preact";
import { Page } from "./page";
import { Report, type ReportReplies } from "./report";

const replies = document.getElementById("replies")?.textContent;
render(
  replies ? <Report {...(JSON.parse(replies) as ReportReplies)} /> : <Page />,
  document.body.appendChild(document.createElement("div")),
);
