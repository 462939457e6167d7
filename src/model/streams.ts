// What evalcol uses of RxJS, by the paths that it exports for each. Its index loads 180 files, a tenth of the start.

export { lastValueFrom } from 'rxjs/internal/lastValueFrom';
export { of } from 'rxjs/internal/observable/of';
export { map } from 'rxjs/internal/operators/map';
export { tap } from 'rxjs/internal/operators/tap';
export { identity } from 'rxjs/internal/util/identity';
