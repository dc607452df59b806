import { useMemo } from "preact/hooks";
import { savedDetails, type ReportPlan } from "./api/details";
import type { SearchResponse } from "./api/messages";
import { NO_TEXTS } from "./state/state";
import { useUrlState } from "./state/url";
import { viewOf } from "./views/front_card";
import { NothingFits } from "./views/nothing_fits";
import { Results } from "./views/results";
import { Banner } from "./widgets/banner";

/** ReportReplies of report.h. */
export interface ReportReplies {
  searches: [SearchResponse, ...SearchResponse[]];
  plans: ReportPlan[];
}

const NO_INPUTS = { ...NO_TEXTS, files: {} };

/** The page's results, from saved replies. */
export function Report({ searches, plans }: ReportReplies) {
  const [{ choice }, , choose] = useUrlState(NO_INPUTS);
  const details = useMemo(() => savedDetails(plans), [plans]);
  const offered = searches.map(({ view }) => view);
  const search = searches.find(({ view }) => view === viewOf(choice.view, offered)) ?? searches[0];
  const perCount = searches.find(({ view }) => view === "VIEW_PER_COUNT");
  return (
    <>
      <Banner tagline="Report" />
      <main class="report">
        <Results
          search={search}
          offered={offered}
          scaling={perCount && { value: perCount, pending: false }}
          details={details}
          choice={choice}
          choose={choose}
        >
          {search.nearest_miss && (
            <div class="complaint wide">
              <NothingFits miss={search.nearest_miss} />
            </div>
          )}
        </Results>
      </main>
    </>
  );
}
